/* How C programs and device plug-ins describe a tensor. */
#ifndef AMBLE_C_TENSOR_H
#define AMBLE_C_TENSOR_H

#include <stdint.h>

typedef enum amble_type {
  AMBLE_INT8,
  AMBLE_UINT8,
  AMBLE_INT16,
  AMBLE_UINT16,
  AMBLE_INT32,
  AMBLE_FLOAT16,
  AMBLE_BFLOAT16,
  AMBLE_FLOAT32
} amble_type;

#define AMBLE_MAX_RANK 8

/* A tensor in a raw buffer, with the fields of amble::TensorDescription. A zeroed field asks for
 * its default. */
typedef struct amble_tensor {
  const char* name;
  amble_type type;
  int rank;
  /* The graph's shape, or the physical one that a runtime reports, such as N,H,W,C or
   * N,C1,H,W,C2. */
  int64_t shape[AMBLE_MAX_RANK];

  /* The axes from the outermost in memory, such as "nhwc". A repeated letter cuts that axis into
   * blocks of `block`, so NC1HWC2 is "nchwc". Null for dense row-major order. */
  const char* order;
  int64_t block;
  int64_t pad_before[AMBLE_MAX_RANK]; /* Unused elements, by axis of `shape`. */
  int64_t pad_after[AMBLE_MAX_RANK];
  int64_t plane_alignment; /* H x W takes a multiple of this many pixels. */

  /* A code q stands for (q - zero_point) * scale. */
  float scale;
  int32_t zero_point;
  /* If not null, these have an entry for each index of `channel_axis`, and replace the two above.
   */
  const float* channel_scales;
  const int32_t* channel_zero_points;

  int64_t strides[AMBLE_MAX_RANK]; /* In bytes, by axis of `shape`. */
  int64_t bytes;                   /* The size of the whole buffer. */
  /* The axis of `shape` that holds the channels. It is 1 by default, so give 3 for N,H,W,C. */
  int channel_axis;
} amble_tensor;

#endif
