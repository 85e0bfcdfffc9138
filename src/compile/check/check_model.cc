#include "compile/check/check_model.h"

#include <utility>

#include "compile/check/judge.h"

namespace amble::compiler {
namespace {

Results run_probe(Model& model, const Probe& probe, const DecodeOptions& options) {
  Request request{.decode = options};
  if (probe.sample.image.format != PixelFormat::unstated) request.images = {probe.sample.image};
  for (std::size_t i = request.images.size(); i < probe.inputs.size(); ++i) {
    const Tensor& input = probe.inputs[i];
    request.tensors.push_back({input.type, input.shape, input.bytes});
  }
  Outcome outcome;
  model.wait(model.submit(request), outcome);
  if (outcome.error) throw Error(*outcome.error);
  return std::move(outcome.results.at(0));
}

}  // namespace

void check_model(const SourceModel& source, Model& candidate, const SampleSplit& samples,
                 std::optional<double> tolerance, const std::string& subject) {
  require_valid_tolerance(tolerance);
  if (samples.check.count <= 0) return;
  const Partition stages = partition(Flow(source.graph), load_target("generic"), {});
  const Judge judge(source, stages, candidate.task(), samples, Judge::Frame::photo);
  const Verdict verdict =
      judge.judge([&](const Probe& probe, const std::vector<DecodeOptions>& list) {
        Findings findings;
        for (const DecodeOptions& options : list) {
          findings.push_back(run_probe(candidate, probe, options));
        }
        return findings;
      });
  judge.pronounce(verdict, tolerance, subject, "calibrate with more typical photos");
}

}  // namespace amble::compiler
