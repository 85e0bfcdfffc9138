#include <cstdlib>

#include "cli/commands/commands.h"

int main(int argc, char** argv) {
  using namespace amble::cli;
  // The interpreter that open_device asks for devices written in Python, unless one is named.
  setenv("AMBLE_PYTHON", "python3", 0);
  return run_command_line({compile_command(), run_command(), decode_command(), inspect_command(),
                           verify_command(), bench_command(), convert_command()},
                          argc, argv);
}
