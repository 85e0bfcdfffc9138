#include "support/instruction_sets.h"

#include <gtest/gtest.h>

#include "kernels/with_avx512.inc"
// Highway comes after the list of its targets.
#include <hwy/targets.h>

namespace amble::test {

void for_each_instruction_set(const std::function<void()>& check) {
  const std::int64_t supported = hwy::SupportedTargets();
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    // Higher bits are lesser targets, which serve the kernels that are not built for this one.
    hwy::SetSupportedTargetsForTest(supported & ~(target - 1));
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace amble::test
