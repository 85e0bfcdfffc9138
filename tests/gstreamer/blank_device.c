/* A device plug-in that leaves its outputs as they are. `blank:N` fails on its call N. */
#include <stdio.h>
#include <stdlib.h>

#include "amble/device_plugin.h"

struct amble_plugin_device {
  long calls_left;
};

static amble_plugin_device* open_device(const char* argument, const amble_plugin_option* options,
                                        size_t option_count, amble_plugin_error* error) {
  (void)options, (void)option_count, (void)error;
  amble_plugin_device* device = malloc(sizeof *device);
  device->calls_left = strtol(argument, NULL, 10);
  return device;
}

static void close_device(amble_plugin_device* device) {
  free(device);
}

static amble_plugin_instance* load(amble_plugin_device* device, amble_plugin_program* program,
                                   amble_plugin_error* error) {
  (void)program, (void)error;
  return (amble_plugin_instance*)device;
}

static void unload(amble_plugin_instance* instance) {
  (void)instance;
}

static int run(amble_plugin_instance* instance, const void* const* inputs, void* const* outputs,
               amble_plugin_error* error) {
  (void)inputs, (void)outputs;
  if (--((amble_plugin_device*)instance)->calls_left != 0) return 0;
  snprintf(error->message, sizeof error->message, "the chip is 100%% too hot");
  return 1;
}

const amble_plugin* amble_device_plugin(void) {
  static const amble_plugin plugin = {
      AMBLE_PLUGIN_VERSION, open_device, close_device, load, unload, run};
  return &plugin;
}
