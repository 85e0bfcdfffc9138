#include <optional>
#include <vector>

#include "amble/package.h"
#include "capi/support.h"
#include "devices/plugin/c_tensor.h"

// The scratch members keep their memory from frame to frame.
struct amble_decoder {
  amble::Decoder decoder;
  amble::DecodeOptions options;
  std::vector<amble::Bytes> buffers;
  amble::Results results;
  std::vector<amble_output> outputs;
};

struct amble_preprocessor {
  amble::Preprocessor preprocessor;
};

using amble::capi::guarded;
using amble::capi::list;
using amble::capi::required;

amble_status amble_decoder_open(const char* package, const amble_tensor* tensors, size_t count,
                                amble_decoder** decoder) {
  return guarded([&] {
    *required(decoder, "decoder") = nullptr;
    std::vector<amble::TensorSpec> specs;
    for (const amble_tensor& tensor : list(tensors, count, "tensors")) {
      specs.push_back(amble::devices::spec_of(tensor));
    }
    *decoder = new amble_decoder{amble::open_decoder(required(package, "package"), specs)};
  });
}

void amble_decoder_close(amble_decoder* decoder) {
  delete decoder;
}

amble_status amble_decode(amble_decoder* decoder, const amble_buffer* buffers, size_t count,
                          const amble_options* options, amble_results* results) {
  return guarded([&] {
    *required(results, "results") = {};
    amble_decoder& self = *required(decoder, "decoder");
    amble::capi::set_options(self.options, options);
    self.buffers.clear();
    for (const amble_buffer& buffer : list(buffers, count, "buffers")) {
      self.buffers.push_back(list(static_cast<const std::byte*>(buffer.data), buffer.size, "data"));
    }
    self.decoder.decode(self.buffers, self.results, self.options);
    *results = amble::capi::view_results(self.results, self.outputs);
  });
}

const char* amble_label(const amble_decoder* decoder, int32_t class_index) {
  return decoder == nullptr ? nullptr : amble::capi::label_of(decoder->decoder.task(), class_index);
}

amble_status amble_preprocessor_open(const char* package, const amble_tensor* input,
                                     amble_preprocessor** preprocessor) {
  return guarded([&] {
    *required(preprocessor, "preprocessor") = nullptr;
    std::optional<amble::TensorSpec> spec;
    if (input != nullptr) spec = amble::devices::spec_of(*input);
    *preprocessor =
        new amble_preprocessor{amble::open_preprocessor(required(package, "package"), spec)};
  });
}

void amble_preprocessor_close(amble_preprocessor* preprocessor) {
  delete preprocessor;
}

amble_fit amble_preprocessor_fit(const amble_preprocessor* preprocessor) {
  if (preprocessor == nullptr) return AMBLE_LETTERBOX;
  return static_cast<amble_fit>(preprocessor->preprocessor.settings().fit);
}

amble_status amble_preprocess(amble_preprocessor* preprocessor, const amble_image* image,
                              void* buffer, size_t size, int sample) {
  return guarded([&] {
    const amble::Image view = amble::capi::image_of(*required(image, "image"));
    const amble::MutableBytes bytes(static_cast<std::byte*>(required(buffer, "buffer")), size);
    required(preprocessor, "preprocessor")->preprocessor.run(view, bytes, sample);
  });
}
