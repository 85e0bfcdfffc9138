#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "compile/check/loss.h"
#include "compile/check/sample_split.h"
#include "compile/prepare/prepared_model.h"
#include "compile/split/parts.h"

namespace amble::compiler {

/// The loss above which a model is refused, unless CompileOptions::tolerance says otherwise.
inline constexpr double default_tolerance = 0.2;

/// One call of a model.
struct Probe {
  Sample sample;               ///< What it came from.
  std::vector<Tensor> inputs;  ///< Of SourceModel::graph.
};

/// Runs a model once, and decodes its outputs with each of the options.
using Runner = std::function<Findings(const Probe&, const std::vector<DecodeOptions>&)>;

struct Verdict {
  double loss = 0;
  std::string counts;  ///< As LossMeter::describe gives them.
};

/// Keeps the float model's results on the samples of the check, and compares others with them.
class Judge {
 public:
  /// What the results that it will be given are like.
  enum class Frame {
    input,  ///< In the pixels of the network's input, as from `runner`.
    photo,  ///< In the pixels of the sample's photo, as from a Model.
  };

  /// `source` must outlive it. Without a task, it compares the graph's outputs.
  Judge(const SourceModel& source, const Partition& partition, const std::optional<Task>& task,
        const SampleSplit& samples, Frame frame = Frame::input);

  /// Runs parts that take the inputs of the source model, as the emulator would.
  Runner runner(std::vector<Part> parts) const;

  Verdict judge(const Runner& runner) const { return judge(runner, probes_.size()); }

  /// A rougher verdict, from no more probes than it takes to rank the causes of a loss.
  Verdict judge_quickly(const Runner& runner) const;

  /// Gives the verdict as a note. If the loss is beyond the tolerance, it throws a bad_model Error
  /// that ends with `advice`. `subject` is what was judged, such as "the int8 model".
  void pronounce(const Verdict& verdict, std::optional<double> tolerance,
                 const std::string& subject, const std::string& advice) const;

  bool held_out() const { return samples_.held_out; }
  const std::vector<Probe>& probes() const { return probes_; }

 private:
  Verdict judge(const Runner& runner, std::size_t probes) const;
  void collect_probes(Frame frame);
  std::vector<DecodeOptions> options_for(const Probe& probe) const;

  const SourceModel& source_;
  SampleSplit samples_;
  std::optional<Task> task_;  // Absent where outputs are compared as they are.
  bool from_photos_ = true;
  int calls_ = 0;  // The probes that are not mirror images.
  std::vector<Probe> probes_;
  std::vector<Findings> expected_;
};

/// Throws unless the tolerance is absent or from 0 to 1.
void require_valid_tolerance(std::optional<double> tolerance);

}  // namespace amble::compiler
