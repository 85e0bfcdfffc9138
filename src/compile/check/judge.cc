#include "compile/check/judge.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "compile/check/chain.h"
#include "compile/quantize/turned_photo.h"
#include "fuse/fuse.h"
#include "graph/edit.h"

namespace amble::compiler {
namespace {

constexpr std::size_t most_probes = 16;
constexpr std::size_t quick_probes = 8;
// With less than about one sure row in all the photos, results cannot show a loss.
constexpr double least_evidence = 0.5;

// A model that is quantized already is held to its own rounding.
std::vector<Part> reference_parts(const SourceModel& source, const Partition& partition) {
  std::vector<Part> parts = split(Flow(source.graph), partition);
  for (Part& part : parts) insert_rounding(part.graph, source.given.activations);
  return parts;
}

}  // namespace

Judge::Judge(const SourceModel& source, const Partition& partition, const std::optional<Task>& task,
             const SampleSplit& samples, Frame frame)
    : source_(source), samples_(samples), task_(task) {
  if (task_ && task_->kind == TaskKind::raw) task_.reset();
  collect_probes(frame);
  const auto run_in_float = [&] {
    const Runner run = runner(reference_parts(source, partition));
    expected_.clear();
    for (const Probe& probe : probes_) expected_.push_back(run(probe, options_for(probe)));
  };
  naming_model(source, run_in_float);
  if (!task_ || task_->kind != TaskKind::detect) return;
  double seen = 0;
  for (const Findings& findings : expected_) seen += evidence(findings);
  if (seen == 0 && from_photos_) {
    warn(
        "the float model detects nothing in any calibration photo that it was checked on; check "
        "--std, --mean and --color, and that the photos show what the model looks for");
  }
  if (seen >= least_evidence || frame == Frame::photo) return;
  task_.reset();
  naming_model(source, run_in_float);
}

void Judge::collect_probes(Frame frame) {
  Feeder feeder(source_);
  for (int index = 0; index < samples_.check.count && probes_.size() < most_probes; ++index) {
    const Sample sample = samples_.check.get(index);
    const bool is_photo = sample.image.format != PixelFormat::unstated;
    from_photos_ &= is_photo;
    for (std::vector<Tensor>& inputs : feeder.calls(sample)) {
      if (probes_.size() == most_probes) break;
      // Only a Model needs the photo itself, which may be large.
      const bool keeps_photo = is_photo && frame == Frame::photo;
      probes_.push_back({keeps_photo ? sample : Sample{}, std::move(inputs)});
    }
  }
  calls_ = static_cast<int>(probes_.size());
  if (!held_out() || !from_photos_ || frame == Frame::photo) return;
  // A mirror image is rounded in other ways, so it steadies the verdict.
  for (int index = 0; index < calls_ && probes_.size() < most_probes; ++index) {
    probes_.push_back(
        {.inputs = turned_photo(probes_[index].inputs, *source_.preprocessing, Turn::mirror)});
  }
}

std::vector<DecodeOptions> Judge::options_for(const Probe& probe) const {
  std::vector<DecodeOptions> list = options_to_compare(task_ ? task_->kind : TaskKind::raw);
  if (probe.sample.image.format == PixelFormat::unstated) return list;
  for (DecodeOptions& options : list) {
    options.source = probe.sample.image.size;
    options.fit = source_.preprocessing->fit;
    options.view = probe.sample.image.view;
  }
  return list;
}

Runner Judge::runner(std::vector<Part> parts) const {
  graph::Graph tail = parts.back().graph;
  if (task_ && source_.decoding && source_.decoding->tail) {
    tail = graph::join_graphs(tail, *source_.decoding->tail);
  }
  std::shared_ptr<Decoder> decoder;
  if (task_) {
    decoder = std::make_shared<Decoder>(fuse::make_decoder(
        tail, dense_specs(tail, tail.inputs), *task_, source_.input_size(), Engine::onnxruntime));
  }
  if (task_ || (tail.nodes.empty() && tail.constants.empty())) parts.pop_back();
  Chain chain;
  for (Part& part : parts) chain.add(std::move(part.graph));
  return [chain, decoder, names = source_.graph.inputs, ends = task_ ? tail.inputs : tail.outputs](
             const Probe& probe, const std::vector<DecodeOptions>& options) {
    Values values;
    for (std::size_t i = 0; i < names.size(); ++i) values[names[i]] = probe.inputs[i];
    values = chain.run(std::move(values));
    Findings findings(options.size());
    if (!decoder) {
      for (const std::string& name : ends) findings[0].tensors.push_back(values.at(name));
      return findings;
    }
    std::vector<Bytes> buffers;
    buffers.reserve(ends.size());
    for (const std::string& name : ends) buffers.emplace_back(values.at(name).bytes);
    for (std::size_t i = 0; i < options.size(); ++i) {
      decoder->decode(buffers, findings[i], options[i]);
    }
    return findings;
  };
}

Verdict Judge::judge_quickly(const Runner& runner) const {
  return judge(runner, std::min(probes_.size(), quick_probes));
}

Verdict Judge::judge(const Runner& runner, std::size_t probes) const {
  LossMeter meter(selects_by_value(source_.graph));
  for (std::size_t index = 0; index < probes; ++index) {
    meter.add(expected_[index], runner(probes_[index], options_for(probes_[index])));
    report_progress(samples_.check, static_cast<int>((index + 1) * samples_.check.count / probes));
  }
  return {meter.loss(), meter.describe()};
}

void Judge::pronounce(const Verdict& verdict, std::optional<double> tolerance,
                      const std::string& subject, const std::string& advice) const {
  const double limit = tolerance.value_or(default_tolerance);
  std::string plural = calls_ == 1 ? "" : "s";
  if (std::ssize(probes_) > calls_) plural += " and mirror images";
  const std::string figure =
      text("on {} {} {}{}, {} has a loss of {:.3f} against the float model (tolerance {:g}): {}",
           calls_, held_out() ? "held-out" : "calibration", from_photos_ ? "photo" : "sample",
           plural, subject, verdict.loss, limit, verdict.counts);
  if (verdict.loss <= limit) return note("{}", figure);
  fail(ErrorCode::bad_model, "'{}' loses too much: {}; {}, or accept the loss with --tolerance",
       source_.file.string(), figure, advice);
}

void require_valid_tolerance(std::optional<double> tolerance) {
  if (!tolerance || (*tolerance >= 0 && *tolerance <= 1)) return;
  fail(ErrorCode::invalid_argument, "the tolerance is {}, but must be from 0 to 1", *tolerance);
}

}  // namespace amble::compiler
