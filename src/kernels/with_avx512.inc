#pragma once

// A file that includes this before Highway is also built for AVX-512 with VBMI, as in Ice Lake and
// Zen 4. It is for the kernels that this was measured to speed up, as it adds to the build's time.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS \
  (~(HWY_SSE2 | HWY_SSE4 | HWY_AVX2 | HWY_AVX3_DL | HWY_NEON_WITHOUT_AES | HWY_EMU128))

// This function of Highway's depends on the instruction sets of the file that includes it. A build
// without optimisation does not inline it, and the linker would keep one copy for both kinds of
// file, so that the other kind would call an empty place in its table. Here it gets its own name.
#define GetIndex GetIndexWithAvx512
