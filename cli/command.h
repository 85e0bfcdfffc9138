#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

// Describes commands as plain data, so that one file alone compiles the argument parser.
namespace amble::cli {

/// Thrown for arguments that make no sense. The exit status is 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Where an argument's value goes. It keeps its value if the argument is not given. A bool is a
/// flag. A list of numbers is written with commas; a list of strings repeats its option.
using Destination = std::variant<bool*, int*, float*, std::string*, std::filesystem::path*,
                                 std::vector<int>*, std::vector<float>*, std::vector<std::string>*,
                                 std::vector<std::filesystem::path>*>;

struct Argument {
  /// As "-o,--output". A positional argument is required, as "MODEL", or optional, as "[PHOTOS]".
  std::string names;
  Destination destination;
  std::string help;
  std::string placeholder;                    ///< What --help calls the value, as "FILE".
  std::span<const std::string_view> choices;  ///< If not empty, the only values allowed.
  bool required = false;
};

/// `run` owns the destinations, usually through a shared_ptr that it captures. It reports a
/// failure by throwing.
struct Command {
  std::string name;
  std::string summary;
  std::vector<Argument> arguments;
  std::vector<std::string> examples;  ///< Whole command lines.
  std::function<void()> run;
  /// For a command that this build lacks, whose `run` says so whatever follows its name.
  bool ignores_arguments = false;
};

/// Parses the arguments and runs the command that they name. Returns the exit status.
int run_command_line(const std::vector<Command>& commands, int argc, char** argv);

/// Writes one or more lines to standard output. Throws if that fails.
void print_line(std::string_view line);

}  // namespace amble::cli
