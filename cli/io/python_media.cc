#include "cli/io/python_media.h"

#include <csignal>

#include "base/error.h"

namespace amble::cli {

std::shared_ptr<devices::PythonProcess> start_media_process(const std::string& kind) {
  // Ctrl-C reaches all of the terminal's processes, but this one must live on to finish a video.
  // It inherits the blocked signals.
  sigset_t stopping;
  sigset_t before;
  sigemptyset(&stopping);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&stopping, signal);
  const std::string interpreter = devices::python_interpreter();
  pthread_sigmask(SIG_BLOCK, &stopping, &before);
  auto process = devices::start_python(interpreter, "amble._media", kind);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (!process) {
    fail(ErrorCode::unsupported,
         "this command was built without its module for {}, and '{}' cannot import amble to stand "
         "in for it; install Amble's Python package, or name another interpreter in AMBLE_PYTHON",
         kind, interpreter);
  }
  process->control().receive_answer();
  return process;
}

}  // namespace amble::cli
