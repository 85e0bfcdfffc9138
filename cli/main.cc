#include "cli/commands.h"

int main(int argc, char** argv) {
  using namespace amble::cli;
  return run_command_line({compile_command(), run_command(), decode_command(), inspect_command(),
                           verify_command(), bench_command(), convert_command()},
                          argc, argv);
}
