#pragma once

#include "cli/command.h"

// Each command lives in a file of its name, and main.cc lists them.
namespace amble::cli {}  // namespace amble::cli
