#include "amble/load.h"
#include "formats/model_files.h"
#include "host/binding/recorded_calls.h"
#include "load/open_plan.h"
#include "open/host_side.h"

namespace amble {

Decoder load_decoder(const std::filesystem::path& model, const LoadOptions& options) {
  load::OpenPlan opened = load::open_stages(model, options);
  const bool as_described = options.tensors.empty() || formats::lacks_tensors(model);
  if (as_described) load::require_decodable(opened.plan);
  load::complete_task(opened);
  Decoder decoder = load::plan_decoder(
      opened, as_described ? opened.plan.decoder_tensors() : options.tensors, options.engine);
  if (!options.tensors.empty()) host::require_described_calls(decoder.tensors(), options.sample);
  return decoder;
}

Preprocessor load_preprocessor(const std::filesystem::path& model, const LoadOptions& options) {
  return open::host_preprocessor(load::open_stages(model, options).plan);
}

}  // namespace amble
