#pragma once

// The C API of amble::host: a package's preprocessor and decoder over your own runtime's buffers,
// or its whole model on a device.
// An object serves one thread at a time. A zeroed field asks for its default, except in
// amble_options, which starts from amble_default_options().

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "amble/c_tensor.h"
#include "amble/export.h"

#ifdef __cplusplus
extern "C" {
#endif

/// After anything but AMBLE_OK, amble_last_error() says what happened.
typedef enum amble_status {
  AMBLE_OK,
  AMBLE_INVALID_ARGUMENT,
  AMBLE_IO_ERROR,
  AMBLE_BAD_MODEL,
  AMBLE_BAD_TASK,
  AMBLE_UNSUPPORTED,
  AMBLE_PAST_LIMIT,
  AMBLE_INTERNAL_ERROR,
  AMBLE_DEVICE_ERROR,
  AMBLE_DEVICE_TIMEOUT,
  AMBLE_QUEUE_FULL,
  AMBLE_CANCELLED,
  AMBLE_NOT_READY,  ///< The time for waiting ran out. The job goes on.
} amble_status;

/// The message of this thread's last failure, valid until its next one.
AMBLE_API const char* amble_last_error(void);

typedef struct amble_buffer {
  const void* data;
  size_t size;
} amble_buffer;

typedef enum amble_fit {
  AMBLE_LETTERBOX,
  AMBLE_TOP_LEFT,
  AMBLE_STRETCH,
  AMBLE_CROP,
  AMBLE_FIT_OF_PACKAGE,  ///< The default.
} amble_fit;

/// As amble::View: the area of a frame that the network is shown, and how it is turned first.
typedef struct amble_view {
  int x;  ///< If these four are 0, the area is the whole frame.
  int y;
  int width;
  int height;
  int turn;  ///< Degrees clockwise, a multiple of 90.
} amble_view;

/// As amble::DecodeOptions. Everything may change from one call to the next.
typedef struct amble_options {
  float conf;
  float iou;
  const float* class_conf;  ///< Entry i takes the place of `conf` for class i.
  size_t class_conf_count;
  const int32_t* classes;  ///< If there are any, detections of other classes are dropped.
  size_t class_count;
  bool multi_label;
  bool class_agnostic;
  bool masks;
  int max_detections;
  /// If set, results are in the pixels of a frame of this size that was fitted by `fit`.
  int source_width;
  int source_height;
  amble_fit fit;
  int sample;       ///< The frame to decode, where the buffers hold a batch.
  amble_view view;  ///< The part of the source that was fitted, as in its amble_image.
} amble_options;

AMBLE_API amble_options amble_default_options(void);

typedef struct amble_box {
  float x0;
  float y0;
  float x1;
  float y1;
} amble_box;

/// A window of the frame. Its width * height bytes, each 0 or 1, start at mask_pixels[offset].
typedef struct amble_mask {
  int x;
  int y;
  int width;
  int height;
  size_t offset;
} amble_mask;

/// One of the graph's outputs, dense and row-major.
typedef struct amble_output {
  const char* name;
  const char* type;  ///< As NumPy spells it.
  const int64_t* shape;
  int rank;
  const void* data;
} amble_output;

/// Points into the decoder or the model, until its next call. What the task does not produce is
/// null.
typedef struct amble_results {
  int width;  ///< Of the frame that coordinates refer to.
  int height;
  size_t count;  ///< Detections or classes, by falling score.
  const float* scores;
  const int32_t* classes;
  const amble_box* boxes;
  const float* angles;
  const float* keypoints;  ///< [count][keypoint_count][keypoint_size]
  int keypoint_count;
  int keypoint_size;
  const amble_mask* masks;
  const uint8_t* mask_pixels;
  const uint16_t* class_map;    ///< For `segment`: [height][width]
  const amble_output* outputs;  ///< For `raw`.
  size_t output_count;
  size_t mask_count;  ///< One for each detection or, for `segment`, for each class.
} amble_results;

typedef struct amble_decoder amble_decoder;

/// Binds a package's decoder to `tensors`, by name or else by shape, and ignores the extra
/// ones. With none, the buffers are as the package describes them. Keeps no pointer.
AMBLE_API amble_status amble_decoder_open(const char* package, const amble_tensor* tensors,
                                          size_t count, amble_decoder** decoder);
AMBLE_API void amble_decoder_close(amble_decoder* decoder);

/// Takes a buffer for each tensor, in the same order. `options` may be null. Once the decoder has
/// seen its largest frame, this allocates nothing.
AMBLE_API amble_status amble_decode(amble_decoder* decoder, const amble_buffer* buffers,
                                    size_t count, const amble_options* options,
                                    amble_results* results);

/// The name of a class, or null if it has none. It lives as long as the decoder.
AMBLE_API const char* amble_label(const amble_decoder* decoder, int32_t class_index);

typedef enum amble_pixel_format {
  AMBLE_RGB = 1,
  AMBLE_BGR,
  AMBLE_GREY,
  AMBLE_RGBA,
  AMBLE_BGRA,
  AMBLE_NV12,
  AMBLE_I420,
  AMBLE_YUYV,
  AMBLE_NV21,
} amble_pixel_format;

typedef enum amble_yuv_matrix { AMBLE_BT601, AMBLE_BT709 } amble_yuv_matrix;

/// As amble::Image. The format has no default.
typedef struct amble_image {
  amble_pixel_format format;
  int width;
  int height;
  const uint8_t* planes[3];
  ptrdiff_t strides[3];
  amble_yuv_matrix matrix;
  bool full_range;
  amble_view view;
} amble_image;

typedef struct amble_preprocessor amble_preprocessor;

/// `input` describes the buffer that your runtime wants. If null, the package does.
AMBLE_API amble_status amble_preprocessor_open(const char* package, const amble_tensor* input,
                                               amble_preprocessor** preprocessor);
AMBLE_API void amble_preprocessor_close(amble_preprocessor* preprocessor);

/// How this preprocessor fits frames, which is what a decoder assumes by default.
AMBLE_API amble_fit amble_preprocessor_fit(const amble_preprocessor* preprocessor);

/// Writes frame `sample` of the batch into the device's input buffer.
AMBLE_API amble_status amble_preprocess(amble_preprocessor* preprocessor, const amble_image* image,
                                        void* buffer, size_t size, int sample);

typedef enum amble_when_full { AMBLE_BLOCK, AMBLE_REFUSE, AMBLE_DROP_OLDEST } amble_when_full;

/// As amble::RunOptions.
typedef struct amble_run_options {
  int queue_depth;
  amble_when_full when_full;
  int instances;
  int host_threads;
  int device_timeout_ms;
  bool no_witness;  ///< Binds a device by its descriptions alone.
} amble_run_options;

struct amble_plugin;

/// Lets `name` stand for a device whose functions are part of your program. The table is that of
/// amble/device_plugin.h, and is copied.
AMBLE_API amble_status amble_register_device(const char* name, const struct amble_plugin* plugin);

typedef struct amble_model amble_model;

/// Opens a package on a device, which is named as for `--device`. `options` may be null.
AMBLE_API amble_status amble_model_open(const char* package, const char* device,
                                        const amble_run_options* options, amble_model** model);

/// Cancels the jobs in flight, and waits for a device call no longer than its timeout.
AMBLE_API void amble_model_close(amble_model* model);

/// Runs one frame and waits for it. Results are in the frame's pixels. `options` may be null.
AMBLE_API amble_status amble_model_run(amble_model* model, const amble_image* image,
                                       const amble_options* options, amble_results* results);

/// Queues a job of up to amble_model_batch frames, which have been read when this returns.
AMBLE_API amble_status amble_model_submit(amble_model* model, const amble_image* images,
                                          size_t count, const amble_options* options, int64_t* job);

/// The same, but the model reads the frames later, on its own threads. Their pixels must stay alive
/// and unchanged until the job is collected or the model is closed.
AMBLE_API amble_status amble_model_submit_lent(amble_model* model, const amble_image* images,
                                               size_t count, const amble_options* options,
                                               int64_t* job);

/// Collects a job, with an entry of `results` for each of its frames, or returns its failure. Every
/// job must be collected once. A negative timeout waits for ever.
AMBLE_API amble_status amble_model_wait(amble_model* model, int64_t job, int timeout_ms,
                                        amble_results* results, size_t count);

AMBLE_API int amble_model_batch(const amble_model* model);

/// The name of a class, or null if it has none. It lives as long as the model.
AMBLE_API const char* amble_model_label(const amble_model* model, int32_t class_index);

#ifdef __cplusplus
}
#endif
