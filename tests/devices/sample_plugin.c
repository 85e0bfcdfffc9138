/* A plug-in for a made-up vendor whose one program, of format "negate", negates a tensor. Its
 * runtime has memory of its own, and stores tensors as int8, channels last, padded to 8. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "amble/device_plugin.h"

/* The tests also build it as a plug-in of a later version. */
#ifndef SAMPLE_VERSIONS_AHEAD
#define SAMPLE_VERSIONS_AHEAD 0
#endif

enum { channel_group = 8, alignment = 64 };

struct amble_plugin_device {
  int broken;
};

struct amble_plugin_instance {
  amble_plugin_device* device;
  size_t size;
};

static void* refuse(amble_plugin_error* error, const char* cause) {
  snprintf(error->message, sizeof(error->message), "%s", cause);
  return NULL;
}

static amble_plugin_device* open_device(const char* argument, const amble_plugin_option* options,
                                        size_t option_count, amble_plugin_error* error) {
  if (strcmp(argument, "absent") == 0) return refuse(error, "no such\nboard");
  amble_plugin_device* device = calloc(1, sizeof(*device));
  if (device == NULL) return refuse(error, "out of memory");
  device->broken = option_count == 1 && strcmp(options[0].key, "broken") == 0 &&
                   strcmp(options[0].value, "yes") == 0;
  return device;
}

static void close_device(amble_plugin_device* device) {
  free(device);
}

static amble_plugin_instance* load(amble_plugin_device* device, amble_plugin_program* program,
                                   amble_plugin_error* error) {
  if (strcmp(program->format, "negate") != 0) {
    return refuse(error, "not one of this vendor's programs");
  }
  const int64_t* shape = program->inputs[0].shape;
  const int64_t padding = (channel_group - shape[1] % channel_group) % channel_group;
  const amble_plugin_storage storage = {
      .type = "int8", .scale = 0.5f, .order = "nhwc", .padding = {0, padding}};
  program->inputs[0].storage = storage;
  program->outputs[0].storage = storage;

  amble_plugin_instance* instance = malloc(sizeof(*instance));
  if (instance == NULL) return refuse(error, "out of memory");
  instance->device = device;
  instance->size = (size_t)(shape[0] * (shape[1] + padding) * shape[2] * shape[3]);
  return instance;
}

static void unload(amble_plugin_instance* instance) {
  free(instance);
}

static int run(amble_plugin_instance* instance, const void* const* inputs, void* const* outputs,
               amble_plugin_error* error) {
  if (instance->device->broken) {
    refuse(error, "the board overheated");
    return 1;
  }
  const int8_t* from = inputs[0];
  int8_t* to = outputs[0];
  for (size_t i = 0; i < instance->size; ++i) to[i] = (int8_t)-from[i];
  return 0;
}

static void* allocate(amble_plugin_device* device, size_t size, int bank, uint64_t* address,
                      amble_plugin_error* error) {
  (void)device;
  void* memory = aligned_alloc(alignment, (size / alignment + 1) * alignment);
  if (memory == NULL) return refuse(error, "out of memory");
  *address = (uintptr_t)memory + ((uint64_t)(bank + 1) << 56);
  return memory;
}

static void release(amble_plugin_device* device, void* memory) {
  (void)device;
  free(memory);
}

const amble_plugin* amble_device_plugin(void) {
  static const amble_plugin plugin = {
      .version = AMBLE_PLUGIN_VERSION + SAMPLE_VERSIONS_AHEAD,
      .open = open_device,
      .close = close_device,
      .load = load,
      .unload = unload,
      .run = run,
      .allocate = allocate,
      .release = release,
      .memory_banks = 3,
  };
  return &plugin;
}
