#include <cstdlib>

#include "cli/commands/commands.h"

int main(int argc, char** argv) {
  using namespace amble::cli;
  // The interpreter for devices written in Python, and for `eval`, unless one is named.
  setenv("AMBLE_PYTHON", "python3", 0);
  return run_command_line({compile_command(), run_command(), decode_command(), inspect_command(),
                           verify_command(), eval_command(), bench_command(), convert_command()},
                          argc, argv);
}
