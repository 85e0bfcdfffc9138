#include <utility>

#include "devices/graph_device.h"
#include "load/open_plan.h"
#include "runtime/assemble.h"

namespace amble {

Model load_model(const std::filesystem::path& model, std::shared_ptr<Device> device,
                 const RunOptions& run_options, const LoadOptions& load_options) {
  refuse_unused_tensors(model, load_options);
  const OpenPlan opened = open_plan(model, load_options);
  const auto make_decoder = [&](const Plan& described) {
    return plan_decoder(opened, described.decoder_tensors(), load_options.engine);
  };
  return assemble_model({.plan = opened.plan,
                         .device = device ? std::move(device) : open_device("emulator"),
                         .host = std::make_shared<GraphDevice>("host"),
                         .make_decoder = make_decoder},
                        run_options);
}

}  // namespace amble
