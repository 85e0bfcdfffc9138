#include "cli/command.h"

#include <CLI/CLI.hpp>
#include <cstdio>
#include <type_traits>

#include "base/error.h"

namespace amble::cli {
namespace {

constexpr int failure = 1;
constexpr int wrong_usage = 2;

// Names in a message come from users' files, and must not break the line or steer the terminal.
void report(std::string_view kind, std::string_view message) {
  std::string line = text("amble: {}: {}", kind, message);
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
  std::fprintf(stderr, "%s\n", line.c_str());
}

void add_argument(CLI::App& app, const Argument& argument) {
  const bool positional = !argument.names.starts_with('-');
  const auto add = [&]<typename T>(T* destination) {
    if constexpr (std::is_same_v<T, bool>) {
      return app.add_flag(argument.names, *destination, argument.help);
    } else {
      CLI::Option* option = app.add_option(argument.names, *destination, argument.help);
      if (std::is_same_v<T, std::vector<int>> || std::is_same_v<T, std::vector<float>>) {
        option->delimiter(',');
      }
      if (!positional) option->allow_extra_args(false);
      return option->type_name(argument.placeholder);
    }
  };
  CLI::Option* option = std::visit(add, argument.destination);
  option->required(positional || argument.required);
  if (!argument.choices.empty()) {
    option->check(
        CLI::IsMember(std::vector<std::string>(argument.choices.begin(), argument.choices.end())));
  }
}

void add_command(CLI::App& app, const Command& command) {
  CLI::App* parser = app.add_subcommand(command.name, command.summary);
  for (const Argument& argument : command.arguments) add_argument(*parser, argument);
  std::string footer = "Examples:";
  for (const std::string& example : command.examples) footer += "\n  " + example;
  parser->footer(footer);
}

}  // namespace

int run_command_line(const std::vector<Command>& commands, int argc, char** argv) {
  CLI::App app("The host side of an NPU: split a model, feed it and decode its raw output.",
               "amble");
  app.get_formatter()->enable_footer_formatting(false);
  app.set_version_flag("--version", "amble " AMBLE_VERSION);
  app.require_subcommand(0, 1);
  for (const Command& command : commands) add_command(app, command);
  app.footer("Run 'amble COMMAND --help' for a command's options and examples.");
  set_message_handler([](Severity severity, std::string_view message) {
    report(severity == Severity::note ? "note" : "warning", message);
  });
  const auto misused = [&](std::string_view message) {
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    const std::string name = chosen.empty() ? "" : " " + chosen[0]->get_name();
    report("error", text("{}; see 'amble{} --help'", message, name));
    return wrong_usage;
  };
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) return misused("name a command");
    std::ranges::find(commands, app.get_subcommands()[0]->get_name(), &Command::name)->run();
    return 0;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return misused(error.what());
  } catch (const UsageError& error) {
    return misused(error.what());
  } catch (const std::exception& error) {
    report("error", error.what());
    return failure;
  }
}

void print_line(std::string_view line) {
  std::fwrite(line.data(), 1, line.size(), stdout);
  if (std::fputc('\n', stdout) == EOF || std::fflush(stdout) != 0) {
    fail(ErrorCode::io, "cannot write to standard output; check the free space");
  }
}

void require_distinct(const std::filesystem::path& output,
                      const std::vector<std::filesystem::path>& inputs) {
  for (const std::filesystem::path& input : inputs) {
    std::error_code ignored;
    if (!std::filesystem::equivalent(output, input, ignored)) continue;
    fail(ErrorCode::invalid_argument, "the output '{}' is also an input; choose another path",
         output.string());
  }
}

}  // namespace amble::cli
