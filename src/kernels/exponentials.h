#pragma once

namespace amble::kernels {

/// Op::exp and Op::sigmoid of `count` floats, which is a multiple of lane_group. `out` may be `in`.
void exponentials(const float* in, int count, float* out);
void sigmoids(const float* in, int count, float* out);

}  // namespace amble::kernels
