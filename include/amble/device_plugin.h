/* The interface between Amble and a device plug-in: a shared library that wraps a vendor's runtime
 * and links nothing of Amble. docs/devices.md shows how to write one. */
#ifndef AMBLE_DEVICE_PLUGIN_H
#define AMBLE_DEVICE_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define AMBLE_PLUGIN_VERSION 1
#define AMBLE_PLUGIN_MAX_RANK 8

/* A function that fails writes one line here. */
typedef struct amble_plugin_error {
  char message[512];
} amble_plugin_error;

typedef struct amble_plugin_option {
  const char* key;
  const char* value;
} amble_plugin_option;

/* How a tensor lies in a buffer of its own. */
typedef struct amble_plugin_storage {
  const char* type; /* "int8", "uint8", "int16", "uint16", "int32", "float16", "float32", ... */
  float scale;      /* A code q stands for (q - zero_point) * scale. 0 if codes are the values. */
  int32_t zero_point;
  const char* order; /* As for make_layout: "nhwc", "nchwc", ... NULL for dense row-major order. */
  int64_t block;     /* The block's length, for an order that repeats a letter. */
  int64_t padding[AMBLE_PLUGIN_MAX_RANK]; /* Unused elements after each logical axis. */
} amble_plugin_storage;

typedef struct amble_plugin_tensor {
  const char* name;
  size_t rank;
  const int64_t* shape; /* Logical: unpadded, in the graph's axis order. */
  const char* type;     /* As the model stores it, like the next two. */
  size_t buffer;        /* The place of its buffer among those that run gets. */
  size_t buffer_size;
  /* Starts with a null type, which keeps what the model says. The plug-in fills it in if its
   * runtime stores the tensor in another way. Its strings must outlive the call to load. */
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

typedef struct amble_plugin_device amble_plugin_device;     /* The plug-in defines these two. */
typedef struct amble_plugin_instance amble_plugin_instance; /* A loaded program. */

/* Functions that return a pointer return NULL for a failure, and run returns nonzero.
 *
 * Amble never makes two calls at once on one device, except to run: different instances may run
 * side by side. It closes a device after unloading its instances and releasing its buffers. */
typedef struct amble_plugin {
  uint32_t version; /* AMBLE_PLUGIN_VERSION */

  /* `argument` and `options` are the parts of NAME:ARGUMENT,KEY=VALUE. */
  amble_plugin_device* (*open)(const char* argument, const amble_plugin_option* options,
                               size_t option_count, amble_plugin_error* error);
  void (*close)(amble_plugin_device* device);

  amble_plugin_instance* (*load)(amble_plugin_device* device, amble_plugin_program* program,
                                 amble_plugin_error* error);
  void (*unload)(amble_plugin_instance* instance);

  /* Returns when the outputs are written. The buffers come from allocate, if there is one, unless
   * Amble's caller lent memory of its own. */
  int (*run)(amble_plugin_instance* instance, const void* const* inputs, void* const* outputs,
             amble_plugin_error* error);

  /* Optional, both or neither: memory that the host and the device share, aligned to 64 bytes.
   * allocate sets `address` to where the device sees it. */
  void* (*allocate)(amble_plugin_device* device, size_t size, int bank, uint64_t* address,
                    amble_plugin_error* error);
  void (*release)(amble_plugin_device* device, void* memory);
  int memory_banks; /* 0 means 1. */
} amble_plugin;

/* The one symbol that a plug-in exports. */
__attribute__((visibility("default"))) const amble_plugin* amble_device_plugin(void);

#ifdef __cplusplus
}
#endif

#endif
