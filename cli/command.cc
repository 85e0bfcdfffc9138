#include "cli/command.h"

#include <fcntl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <functional>
#include <set>
#include <sstream>
#include <type_traits>

#include "base/error.h"
#include "base/strings.h"
#include "cli/secrets.h"

namespace amble::cli {
namespace {

constexpr int failure = 1;
constexpr int wrong_usage = 2;

// The arguments that hold a password or a token. One that begins with another comes before it.
std::set<std::string, std::greater<>> secret_arguments;

// Returns the arguments after the program's name, last first as CLI11 wants them. It blanks those
// that hold secrets, since `ps` shows a command's arguments to every user.
std::vector<std::string> take_arguments(int argc, char** argv) {
  std::vector<std::string> arguments;
  for (int i = argc - 1; i > 0; --i) {
    const std::string& argument = arguments.emplace_back(argv[i]);
    const std::size_t start = argument.starts_with("--") ? argument.find('=') + 1 : 0;
    const std::string value = argument.substr(start);
    const bool is_file = access(value.c_str(), F_OK) == 0;
    if (is_file || without_secrets(value) == value) continue;
    secret_arguments.insert(value);
    std::fill_n(argv[i] + start, value.size(), '*');
  }
  return arguments;
}

// Any message may quote an argument, as when an address is given in the place of the model.
void report(std::string_view kind, std::string_view message) {
  std::string line = text("amble: {}: {}", kind, message);
  for (const std::string& secret : secret_arguments) {
    const std::string shown = without_secrets(secret);
    for (auto at = line.find(secret); at != std::string::npos;
         at = line.find(secret, at + shown.size())) {
      line.replace(at, secret.size(), shown);
    }
  }
  std::fprintf(stderr, "%s\n", printable(line).c_str());
}

// Makes a closed pipe, a closed stream and a limit on file size into errors of the write.
void let_writes_fail() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // Otherwise the next file to be opened would take the stream's number, and receive its text.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

// The stream for results, which alone leads to standard output. Whatever else is written to that
// descriptor goes to standard error, since vendors' runtimes print banners that would spoil --json.
std::FILE* results_stream() {
  static std::FILE* const stream = [] {
    std::FILE* own = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "w");
    if (own == nullptr) return stdout;  // It is closed, which the first write reports.
    dup2(STDERR_FILENO, STDOUT_FILENO);
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    return own;
  }();
  return stream;
}

void print(std::string_view lines) {
  std::FILE* stream = results_stream();
  const bool written = std::fwrite(lines.data(), 1, lines.size(), stream) == lines.size();
  if (written && std::fflush(stream) == 0) return;
  fail(ErrorCode::io, "cannot write to standard output: {}; check where it leads",
       std::strerror(errno));
}

void add_argument(CLI::App& app, const Argument& argument) {
  const bool positional = !argument.names.starts_with('-');
  const bool optional = argument.names.starts_with('[');
  const std::string names =
      optional ? argument.names.substr(1, argument.names.size() - 2) : argument.names;
  const auto add = [&]<typename T>(T* destination) {
    if constexpr (std::is_same_v<T, bool>) {
      return app.add_flag(names, *destination, argument.help);
    } else {
      CLI::Option* option = app.add_option(names, *destination, argument.help);
      if (std::is_same_v<T, std::vector<int>> || std::is_same_v<T, std::vector<float>>) {
        option->delimiter(',');
      }
      if (!positional) option->allow_extra_args(false);
      return option->type_name(argument.placeholder);
    }
  };
  CLI::Option* option = std::visit(add, argument.destination);
  option->required((positional && !optional) || argument.required);
  if (argument.choices.empty()) return;
  const std::vector<std::string> choices(argument.choices.begin(), argument.choices.end());
  option->check(CLI::IsMember(choices));
  option->transform([choices](const std::string& typed) {
    const auto is_typed = [&](const std::string& choice) { return same_word(choice, typed); };
    const auto found = std::ranges::find_if(choices, is_typed);
    return found == choices.end() ? typed : *found;
  });
}

void add_command(CLI::App& app, const Command& command) {
  CLI::App* parser = app.add_subcommand(command.name, command.summary);
  for (const Argument& argument : command.arguments) add_argument(*parser, argument);
  std::string footer = "Examples:";
  for (const std::string& example : command.examples) footer += "\n  " + example;
  parser->footer(footer);
}

void require_known_command(const std::vector<Command>& commands, const std::string& typed) {
  std::vector<std::string> names;
  names.reserve(commands.size());
  for (const Command& command : commands) names.push_back(command.name);
  if (typed.starts_with('-') || std::ranges::count(names, typed) > 0) return;
  const std::string nearest = nearest_word(typed, names);
  throw UsageError(
      text("there is no command '{}'; {}", typed,
           nearest.empty() ? "use one of " + join(names) : text("did you mean '{}'?", nearest)));
}

// Throws for the first flag that the command lacks, if it has one of a similar name.
void suggest_flag(const CLI::App& app) {
  for (const CLI::App* command : app.get_subcommands()) {
    std::vector<std::string> names;
    for (const CLI::Option* option : command->get_options()) {
      names.insert(names.end(), option->get_lnames().begin(), option->get_lnames().end());
    }
    for (const std::string& word : command->remaining()) {
      if (!word.starts_with("--")) continue;
      const std::string flag = word.substr(0, word.find('='));
      const std::string nearest = nearest_word(flag.substr(2), names);
      if (nearest.empty()) continue;
      throw UsageError(text("there is no flag {}; did you mean --{}?", flag, nearest));
    }
  }
}

void parse_and_run(CLI::App& app, const std::vector<Command>& commands, int argc, char** argv) {
  std::vector<std::string> arguments = take_arguments(argc, argv);
  if (!arguments.empty()) require_known_command(commands, arguments.back());
  for (const Command& command : commands) {
    if (argc > 1 && command.name == argv[1] && command.ignores_arguments) return command.run();
  }
  try {
    app.parse(arguments);
  } catch (const CLI::Success& request) {
    std::ostringstream help;
    app.exit(request, help);
    return print(help.str());
  } catch (const CLI::ParseError& error) {
    suggest_flag(app);
    throw UsageError(error.what());
  }
  if (app.get_subcommands().empty()) throw UsageError("name a command");
  std::ranges::find(commands, app.get_subcommands()[0]->get_name(), &Command::name)->run();
}

}  // namespace

int run_command_line(const std::vector<Command>& commands, int argc, char** argv) {
  let_writes_fail();
  results_stream();
  CLI::App app("The host side of an NPU: split a model, feed it and decode its raw output.",
               "amble");
#if CLI11_VERSION_MAJOR > 2 || CLI11_VERSION_MINOR >= 6
  app.get_formatter()->enable_footer_formatting(false);
#endif
  app.set_version_flag("--version", "amble " AMBLE_VERSION);
  app.require_subcommand(0, 1);
  for (const Command& command : commands) add_command(app, command);
  app.footer("Run 'amble COMMAND --help' for a command's options and examples.");
  set_message_handler([](Severity severity, std::string_view message) {
    report(severity == Severity::note ? "note" : "warning", message);
  });
  try {
    parse_and_run(app, commands, argc, argv);
    return 0;
  } catch (const UsageError& error) {
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    const std::string name = chosen.empty() ? "" : " " + chosen[0]->get_name();
    const std::string_view message = error.what();
    report("error",
           text("{}{} 'amble{} --help'", message, message.ends_with('?') ? " See" : "; see", name));
    return wrong_usage;
  } catch (const std::bad_alloc&) {
    report("error", "out of memory; use a smaller model or input, or a lower --queue-depth");
  } catch (const std::exception& error) {
    report("error", error.what());
  }
  return failure;
}

void print_line(std::string_view line) {
  std::string lines(line);
  std::ranges::replace_if(lines, [](unsigned char c) { return c < ' ' && c != '\n'; }, ' ');
  print(lines + '\n');
}

}  // namespace amble::cli
