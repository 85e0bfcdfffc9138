/* The device openvino:CPU, openvino:GPU or openvino:NPU. Options are OpenVINO's properties.
 *
 * OpenVINO takes the quantized graph as it is, float in and float out, and chooses its own layouts
 * inside. So the plug-in describes every tensor as dense float32, and Amble's preprocessor and
 * decoder work on those buffers in place. */
#include <openvino/c/openvino.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "amble/device_plugin.h"

struct amble_plugin_device {
  ov_core_t* core;
  char name[];
};

struct amble_plugin_instance {
  ov_compiled_model_t* compiled;
  ov_infer_request_t* request;
  size_t input_count;
  size_t tensor_count;
  struct port {
    int64_t rank;
    int64_t sizes[AMBLE_PLUGIN_MAX_RANK];
  } ports[]; /* The inputs, then the outputs. */
};

static void* refuse(amble_plugin_error* error, const char* cause) {
  snprintf(error->message, sizeof(error->message), "%s", cause);
  return NULL;
}

/* OpenVINO's messages start with the places in its source that passed them on. */
static const char* cause_in(const char* message) {
  const char* const place = "Exception from ";
  while (strncmp(message, place, strlen(place)) == 0 && strchr(message, '\n') != NULL) {
    message = strchr(message, '\n') + 1;
  }
  return message;
}

static bool succeeded(ov_status_e status, amble_plugin_error* error) {
  if (status == OK) return true;
  const char* message = ov_get_last_err_msg();
  refuse(error, message != NULL ? cause_in(message) : ov_get_error_info(status));
  ov_free(message);
  return false;
}

static bool is_present(const amble_plugin_device* device, amble_plugin_error* error) {
  ov_available_devices_t present = {0};
  if (!succeeded(ov_core_get_available_devices(device->core, &present), error)) return false;
  bool found = false;
  char names[256] = "";
  for (size_t i = 0; i < present.size; ++i) {
    /* Two GPUs are "GPU.0" and "GPU.1", and "GPU" means the first. */
    const size_t kind = strcspn(present.devices[i], ".");
    found = found || strcmp(present.devices[i], device->name) == 0 ||
            (strlen(device->name) == kind && strncmp(present.devices[i], device->name, kind) == 0);
    const size_t used = strlen(names);
    snprintf(names + used, sizeof(names) - used, " openvino:%s", present.devices[i]);
  }
  ov_available_devices_free(&present);
  if (!found) {
    snprintf(error->message, sizeof(error->message),
             "OpenVINO finds no such device; install its driver, or use one of:%s", names);
  }
  return found;
}

/* OpenVINO's int8 rewriting loses whole detections: without VNNI its kernels saturate, and with
 * VNNI it still harms a transformer. So the CPU runs the graph in float, with the same rounding
 * steps, unless the user's options say otherwise. */
static bool keep_float_kernels(const amble_plugin_device* device, amble_plugin_error* error) {
  if (strcmp(device->name, "CPU") != 0) return true;
  return succeeded(ov_core_set_property(device->core, "CPU", "LP_TRANSFORMS_MODE", "NO"), error);
}

static void close_device(amble_plugin_device* device) {
  ov_core_free(device->core);
  free(device);
}

static amble_plugin_device* open_device(const char* argument, const amble_plugin_option* options,
                                        size_t option_count, amble_plugin_error* error) {
  const size_t name_size = strlen(argument) + 1;
  amble_plugin_device* device = calloc(1, sizeof(*device) + name_size);
  if (device == NULL) return refuse(error, "out of memory");
  memcpy(device->name, argument, name_size);
  bool ready = succeeded(ov_core_create(&device->core), error) && is_present(device, error) &&
               keep_float_kernels(device, error);
  for (size_t i = 0; ready && i < option_count; ++i) {
    ready = succeeded(
        ov_core_set_property(device->core, device->name, options[i].key, options[i].value), error);
  }
  if (ready) return device;
  close_device(device);
  return NULL;
}

static void unload(amble_plugin_instance* instance) {
  ov_infer_request_free(instance->request);
  ov_compiled_model_free(instance->compiled);
  free(instance);
}

static void describe(amble_plugin_tensor* tensors, size_t count, struct port* ports) {
  for (size_t i = 0; i < count; ++i) {
    tensors[i].storage.type = "float32";
    ports[i].rank = (int64_t)tensors[i].rank;
    memcpy(ports[i].sizes, tensors[i].shape, tensors[i].rank * sizeof(int64_t));
  }
}

static amble_plugin_instance* load(amble_plugin_device* device, amble_plugin_program* program,
                                   amble_plugin_error* error) {
  if (strcmp(program->format, "onnx") != 0 || program->size == 0) {
    return refuse(error, "it is another vendor's program; use a package from `amble compile`");
  }
  const size_t count = program->input_count + program->output_count;
  amble_plugin_instance* instance = calloc(1, sizeof(*instance) + count * sizeof(struct port));
  if (instance == NULL) return refuse(error, "out of memory");
  instance->input_count = program->input_count;
  instance->tensor_count = count;
  describe(program->inputs, program->input_count, instance->ports);
  describe(program->outputs, program->output_count, instance->ports + program->input_count);

  ov_model_t* model = NULL;
  ov_status_e status = ov_core_read_model_from_memory_buffer(device->core, program->bytes,
                                                             program->size, NULL, &model);
  if (status == OK) {
    status = ov_core_compile_model(device->core, model, device->name, 0, &instance->compiled);
  }
  if (status == OK) {
    status = ov_compiled_model_create_infer_request(instance->compiled, &instance->request);
  }
  ov_model_free(model);
  if (succeeded(status, error)) return instance;
  unload(instance);
  return NULL;
}

static ov_status_e bind_buffer(amble_plugin_instance* instance, size_t index, void* memory) {
  struct port* port = &instance->ports[index];
  const ov_shape_t shape = {port->rank, port->sizes};
  ov_tensor_t* tensor = NULL;
  ov_status_e status = ov_tensor_create_from_host_ptr(F32, shape, memory, &tensor);
  if (status != OK) return status;
  if (index < instance->input_count) {
    status = ov_infer_request_set_input_tensor_by_index(instance->request, index, tensor);
  } else {
    status = ov_infer_request_set_output_tensor_by_index(instance->request,
                                                         index - instance->input_count, tensor);
  }
  ov_tensor_free(tensor);
  return status;
}

static int run(amble_plugin_instance* instance, const void* const* inputs, void* const* outputs,
               amble_plugin_error* error) {
  for (size_t i = 0; i < instance->tensor_count; ++i) {
    void* memory =
        i < instance->input_count ? (void*)inputs[i] : outputs[i - instance->input_count];
    if (!succeeded(bind_buffer(instance, i, memory), error)) return 1;
  }
  return succeeded(ov_infer_request_infer(instance->request), error) ? 0 : 1;
}

const amble_plugin* amble_device_plugin(void) {
  static const amble_plugin plugin = {
      .version = AMBLE_PLUGIN_VERSION,
      .open = open_device,
      .close = close_device,
      .load = load,
      .unload = unload,
      .run = run,
  };
  return &plugin;
}
