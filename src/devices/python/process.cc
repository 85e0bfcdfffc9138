#include "devices/python/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>

namespace amble::devices {
namespace {

// The first line keeps Python from importing files of the working folder. An interpreter that
// lacks the package ends quietly, since the user may only have mistyped a device's name.
constexpr const char* start_script = R"(
import sys; sys.path = [folder for folder in sys.path if folder]
import importlib.util
if importlib.util.find_spec("amble"):
    importlib.import_module(sys.argv[1]).serve(sys.argv[2])
)";

std::shared_ptr<PythonProcess> spawn_python(const std::string& interpreter,
                                            const std::string& module,
                                            const std::string& argument) {
  auto [ours, theirs] = Channel::make_pair();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.descriptor(), control_descriptor);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  const std::array<const char*, 7> arguments = {
      interpreter.c_str(), "-u", "-c", start_script, module.c_str(), argument.c_str(), nullptr};
  pid_t id = 0;
  const int status = posix_spawnp(&id, interpreter.c_str(), &actions, nullptr,
                                  const_cast<char* const*>(arguments.data()), environ);
  posix_spawn_file_actions_destroy(&actions);
  return status == 0 ? std::make_shared<PythonProcess>(std::move(ours), id) : nullptr;
}

std::string& default_interpreter() {
  static std::string path = "python3";
  return path;
}

}  // namespace

std::string python_interpreter() {
  const char* named = std::getenv("AMBLE_PYTHON");
  return named != nullptr && *named != '\0' ? named : default_interpreter();
}

void set_default_interpreter(std::string path) {
  default_interpreter() = std::move(path);
}

PythonProcess::~PythonProcess() {
  control_.finish();
  TEMP_FAILURE_RETRY(waitpid(id_, nullptr, 0));
}

std::shared_ptr<PythonProcess> start_python(const std::string& interpreter,
                                            const std::string& module,
                                            const std::string& argument) {
  std::shared_ptr<PythonProcess> process = spawn_python(interpreter, module, argument);
  if (!process || !process->control().has_more()) return nullptr;
  process->control().receive_text();
  return process;
}

}  // namespace amble::devices
