#include "cli/commands.h"

int main(int argc, char** argv) {
  using namespace amble::cli;
  return run_command_line({}, argc, argv);
}
