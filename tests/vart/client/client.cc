// A C++17 program that uses the API as programs written for AMD's runtime do: it takes descriptors
// before it changes types, packs native data itself, leaves padding dirty, spreads buffers over the
// banks, ends with a partial batch, and waits for all jobs at once.
//
// Usage: client NATIVE_FORMAT IMAGE.bin, on the model of runner_test.cc.

#include <vart_ml_runner/runner.h>
#include <vart_ml_utils/parsing_combinators.h>
#include <vart_ml_utils/vart_ml_log.h>
#include <vart_ml_utils/vcd_stats.h>

namespace {

using Tensor = vart::vart_ml_tensor_t;

constexpr int image_count = 5;

struct Client {
  std::unique_ptr<vart::Runner> runner = vart::Runner::create_runner("", "NHWC", "NHWC", {}, true);
  std::vector<const Tensor*> inputs = runner->get_input_tensors();
  std::vector<const Tensor*> outputs = runner->get_output_tensors();
  std::map<std::string, std::vector<void*>> buffers;
  int mode = 0;

  int configure() {
    int status = runner->set_input_cacheable_attribute(mode != 0);
    status |= runner->set_output_cacheable_attribute(mode != 0);
    unsigned bank = 0;
    for (const auto& tensors : {inputs, outputs}) {
      for (const Tensor* tensor : tensors) {
        status |= runner->set_native_format(tensor, mode);
        if (mode != 0) {
          status |= runner->set_data_type(tensor, runner->get_native_data_type(tensor));
        }
        const size_t size = mode != 0 ? tensor->native_size : tensor->nbytes;
        for (int image = 0; image < image_count; ++image) {
          void* buffer = runner->malloc_buffer(size, bank++ % runner->get_nb_ddrs());
          if (buffer == nullptr) return vart_ml_error::DEVICE_DDR_MALLOC_FAILURE;
          buffers[tensor->name].push_back(std::memset(buffer, 0x55, size));
        }
      }
    }
    return status;
  }

  // Where element i of an image in NHWC order lies, in bytes.
  size_t offset(const Tensor* tensor, size_t i) {
    const size_t channels = tensor->shape[3];
    const size_t pixel = i / channels;
    const size_t c = i % channels;
    const size_t group = tensor->big_pixel;
    if (mode == 0) return pixel * tensor->strides[2] + c * tensor->strides[3];
    if (runner->get_native_shape_format(tensor) == "NHWC") {
      return pixel * ((channels + group - 1) / group * group) + c;
    }
    return (c / group * tensor->shape[1] * tensor->shape[2] + pixel) * group + c % group;
  }

  void put(const Tensor* tensor, int image, size_t i, float value) {
    char* place = static_cast<char*>(buffers[tensor->name][image]) + offset(tensor, i);
    if (tensor->data_type == vart::DataType::FLOAT32) {
      std::memcpy(place, &value, sizeof(value));
    } else {
      *place = static_cast<int8_t>(value * tensor->coeff);
    }
  }

  float get(const Tensor* tensor, int image, size_t i) {
    const int8_t* place = static_cast<int8_t*>(buffers[tensor->name][image]) + offset(tensor, i);
    float value = *place / tensor->coeff;
    if (tensor->data_type == vart::DataType::FLOAT32) std::memcpy(&value, place, sizeof(value));
    return value;
  }

  int start_batch(size_t first) {
    std::vector<const void*> in;
    std::vector<void*> out;
    for (size_t image = first; image < first + runner->get_batch_size(); ++image) {
      const bool used = image < image_count;
      for (const Tensor* t : inputs) in.push_back(used ? buffers[t->name][image] : nullptr);
      for (const Tensor* t : outputs) out.push_back(used ? buffers[t->name][image] : nullptr);
    }
    if (mode != 2) return runner->execute_async(in.data(), out.data()).second;
    std::vector<uint64_t> from(in.size());
    std::vector<uint64_t> to(out.size());
    const auto address = [&](const void* p) {
      return runner->get_physical_addr(const_cast<void*>(p));
    };
    std::transform(in.begin(), in.end(), from.begin(), address);
    std::transform(out.begin(), out.end(), to.begin(), address);
    return runner->execute_async(from.data(), to.data()).second;
  }
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return vart_ml_log_err_msg(vart_ml_error::TOOLS_BAD_USAGE, "two arguments\n");
  std::vector<float> pixels;
  if (const int status = readBinFile(argv[2], pixels)) return status;
  Client client;
  client.mode = std::stoi(argv[1]);
  if (const int status = client.configure()) return status;

  for (int image = 0; image < image_count; ++image) {
    for (size_t i = 0; i < client.inputs[0]->size; ++i) {
      client.put(client.inputs[0], image, i, pixels.at(i));
      client.put(client.inputs[1], image, i, image);
    }
  }
  const int8_t event = vcd_register_global_event("inference");
  vcd_event(event, 1);
  for (size_t first = 0; first < image_count; first += client.runner->get_batch_size()) {
    if (const int status = client.start_batch(first)) return status;
  }
  if (const int status = client.runner->wait(-1, -1)) return status;
  vcd_event(event, 0);

  int checked = 0;
  for (int image = 0; image < image_count; ++image) {
    for (size_t i = 0; i < pixels.size(); ++i, checked += 2) {
      if (client.get(client.outputs[0], image, i) != pixels[i] + image ||
          client.get(client.outputs[1], image, i) != pixels[i] - image) {
        return vart_ml_log_err_msg(vart_ml_error::TEST_FAILURE, "image %d, value %zu\n", image, i);
      }
    }
  }
  vart_ml_log(LOG_INFO, "%s: %d images, %d values checked\n",
              client.runner->get_model_name().c_str(), image_count, checked);
  return vart_ml_error::SUCCESS;
}
