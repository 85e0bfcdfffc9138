#pragma once

#include "cli/command.h"

// Each command lives in a file of its name, and main.cc lists them.
namespace amble::cli {

Command run_command();
Command decode_command();
Command inspect_command();
Command compile_command();
Command bench_command();
Command convert_command();
Command verify_command();
Command eval_command();

}  // namespace amble::cli
