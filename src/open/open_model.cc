#include <utility>

#include "package/host_side.h"
#include "runtime/assemble.h"

namespace amble {

Model open_model(const std::filesystem::path& package, std::shared_ptr<Device> device,
                 const RunOptions& options) {
  const auto make_decoder = [](const Plan& plan) {
    return host_decoder(plan, plan.decoder_tensors());
  };
  return assemble_model(
      {.plan = read_finished(package), .device = std::move(device), .make_decoder = make_decoder},
      options);
}

}  // namespace amble
