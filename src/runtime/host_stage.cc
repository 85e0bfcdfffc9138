#include "runtime/host_stage.h"

#include <utility>

#include "base/error.h"
#include "base/tensor_spec.h"
#include "plan/transform.h"
#include "runtime/schedule.h"

namespace amble::runtime {
namespace {

using plan::Plan;
using plan::Stage;
using plan::StageKind;

class Transform final : public LoadedProgram {
 public:
  Transform(const Program& program, Stage stage)
      : LoadedProgram(program.inputs, program.outputs),
        stage_(std::move(stage)),
        input_buffers_(map_buffers(inputs()).buffer_of_tensor),
        output_buffers_(map_buffers(outputs()).buffer_of_tensor) {}

 private:
  void execute(std::span<const Bytes> from, std::span<const MutableBytes> to) override {
    gather(from, input_buffers_, reads_);
    gather(to, output_buffers_, writes_);
    plan::run_transform(stage_, reads_, writes_);
  }

  Stage stage_;
  std::vector<int> input_buffers_;
  std::vector<int> output_buffers_;
  std::vector<Bytes> reads_;
  std::vector<MutableBytes> writes_;
};

}  // namespace

std::unique_ptr<LoadedProgram> load_on_host(const Plan& plan, const Stage& stage, Device* host) {
  const Program program = program_of(plan, stage);
  if (stage.kind == StageKind::transform) return std::make_unique<Transform>(program, stage);
  if (host == nullptr) {
    fail(ErrorCode::unsupported,
         "stage '{}' is an ONNX graph, which amble::host cannot run; use load_model from "
         "amble::amble",
         stage.name);
  }
  return host->load(program);
}

}  // namespace amble::runtime
