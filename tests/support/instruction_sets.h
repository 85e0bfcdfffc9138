#pragma once

#include <functional>

namespace amble::test {

/// Runs `check` once on each instruction set that was built and that this CPU has.
void for_each_instruction_set(const std::function<void()>& check);

}  // namespace amble::test
