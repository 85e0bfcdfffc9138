/* The interface between Amble and a device plug-in: a shared library that wraps a vendor's runtime
 * and links nothing of Amble. docs/reference/devices.md shows how to write one. */
#ifndef AMBLE_DEVICE_PLUGIN_H
#define AMBLE_DEVICE_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#include "amble/c_tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Structs only grow at their end, so an older plug-in needs nothing but compiling again. */
#define AMBLE_PLUGIN_VERSION 2
#define AMBLE_PLUGIN_MAX_RANK AMBLE_MAX_RANK

/* A function that fails writes one line here. */
typedef struct amble_plugin_error {
  char message[512];
} amble_plugin_error;

typedef struct amble_plugin_option {
  const char* key;
  const char* value;
} amble_plugin_option;

/* How one of the model's tensors lies in a buffer of its own. */
typedef struct amble_plugin_storage {
  const char* type; /* "int8", "uint8", "int16", "uint16", "int32", "float16", "float32", ... */
  float scale;      /* A code q stands for (q - zero_point) * scale. 0 for no scale. */
  int32_t zero_point;
  const char* order; /* As for make_layout: "nhwc", "nchwc", ... NULL for dense row-major order. */
  int64_t block;     /* The block's length, for an order that repeats a letter. */
  int64_t padding[AMBLE_PLUGIN_MAX_RANK]; /* Unused elements after each logical axis. */
  /* These are as in amble_tensor, for the tensor's logical shape. */
  int64_t pad_before[AMBLE_PLUGIN_MAX_RANK];
  int64_t plane_alignment;
  const float* channel_scales;
  const int32_t* channel_zero_points;
  int64_t strides[AMBLE_PLUGIN_MAX_RANK];
  int64_t bytes;
  int channel_axis;
} amble_plugin_storage;

typedef struct amble_plugin_tensor {
  const char* name;
  size_t rank;
  const int64_t* shape; /* Logical: unpadded, in the graph's axis order. */
  const char* type;     /* As the model stores it, like the next two. */
  size_t buffer;        /* The place of its buffer among those that run gets. */
  size_t buffer_size;
  /* Starts with a null type, which keeps what the model says. The plug-in fills it in if its
   * runtime stores the tensor in another way. What it points to must outlive the call to load. */
  amble_plugin_storage storage;
} amble_plugin_tensor;

/* Borrowed for the call to load. */
typedef struct amble_plugin_program {
  const char* name;
  const char* format; /* "onnx" for a quantized graph, float in and float out; else a vendor's. */
  const void* bytes;
  size_t size;
  amble_plugin_tensor* inputs;
  size_t input_count;
  amble_plugin_tensor* outputs;
  size_t output_count;
} amble_plugin_program;

/* An instance's tensors as its runtime reports them, in the order of the buffers that run gets. */
typedef struct amble_plugin_description {
  const amble_tensor* inputs;
  size_t input_count;
  const amble_tensor* outputs;
  size_t output_count;
} amble_plugin_description;

/* Which way a buffer's contents travel. */
typedef enum amble_plugin_direction { AMBLE_TO_DEVICE, AMBLE_TO_HOST } amble_plugin_direction;

typedef struct amble_plugin_device amble_plugin_device;     /* The plug-in defines these two. */
typedef struct amble_plugin_instance amble_plugin_instance; /* A loaded program. */

/* Functions that return a pointer return NULL for a failure, and the others nonzero.
 *
 * Amble never makes two calls at once on one device, except to run and sync, which different
 * instances may do side by side. It releases an instance's memory before it unloads the instance,
 * and closes a device last. */
typedef struct amble_plugin {
  uint32_t version; /* AMBLE_PLUGIN_VERSION */

  /* `argument` and `options` are the parts of NAME:ARGUMENT,KEY=VALUE. */
  amble_plugin_device* (*open)(const char* argument, const amble_plugin_option* options,
                               size_t option_count, amble_plugin_error* error);
  void (*close)(amble_plugin_device* device);

  amble_plugin_instance* (*load)(amble_plugin_device* device, amble_plugin_program* program,
                                 amble_plugin_error* error);
  void (*unload)(amble_plugin_instance* instance);

  /* Returns when the outputs are written. With allocate_for_instance, the buffers always come from
   * that. Otherwise they come from allocate, if there is one, unless Amble's caller lent memory of
   * its own. */
  int (*run)(amble_plugin_instance* instance, const void* const* inputs, void* const* outputs,
             amble_plugin_error* error);

  /* Optional, both or neither: memory that the host and the device share, aligned to 64 bytes.
   * allocate sets `address` to where the device sees it. */
  void* (*allocate)(amble_plugin_device* device, size_t size, int bank, uint64_t* address,
                    amble_plugin_error* error);
  void (*release)(amble_plugin_device* device, void* memory);
  int memory_banks; /* 0 means 1. */

  /* Optional, for a compiled program that has its own names, order and shapes. Amble calls it after
   * load, binds the tensors to the model's, and ignores `storage`. What the description points to
   * must live as long as the instance. */
  int (*describe)(amble_plugin_instance* instance, amble_plugin_description* description,
                  amble_plugin_error* error);

  /* Optional, both or neither: memory that belongs to one instance, for an input (AMBLE_TO_DEVICE)
   * or an output, aligned to 64 bytes. There are several for each tensor, as jobs overlap. */
  void* (*allocate_for_instance)(amble_plugin_instance* instance, size_t size,
                                 amble_plugin_direction direction, amble_plugin_error* error);
  void (*release_for_instance)(amble_plugin_instance* instance, void* memory);

  /* Optional, for caches that are not coherent. Before each run, every buffer goes to the device.
   * After it, each output goes to the host. */
  int (*sync)(amble_plugin_instance* instance, const void* memory, size_t size,
              amble_plugin_direction direction, amble_plugin_error* error);
} amble_plugin;

/* The one symbol that a plug-in exports. */
__attribute__((visibility("default"))) const amble_plugin* amble_device_plugin(void);

#ifdef __cplusplus
}
#endif

#endif
