#include <utility>

#include "open/host_side.h"
#include "runtime/assemble.h"

namespace amble {

Model open_model(const std::filesystem::path& package, std::shared_ptr<Device> device,
                 const RunOptions& options) {
  const plan::Plan stored = open::read_finished(package);
  const auto make_decoder = [&](const plan::Plan& described) {
    return open::host_decoder(stored, described.decoder_tensors());
  };
  return runtime::assemble_model(
      {.plan = stored, .device = std::move(device), .make_decoder = make_decoder}, options);
}

}  // namespace amble
