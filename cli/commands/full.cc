#include "cli/variant.h"
#include "graph/onnx_io.h"
#include "load/open_plan.h"

namespace amble::cli {

std::vector<TensorSpec> stored_tensors(const std::filesystem::path& model,
                                       const LoadOptions& options) {
  return load::open_stages(model, options).plan.decoder_tensors();
}

std::vector<std::filesystem::path> weight_files(const std::filesystem::path& model) {
  return graph::external_data_files(model);
}

}  // namespace amble::cli
