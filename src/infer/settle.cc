#include "infer/settle.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/element.h"
#include "base/error.h"
#include "base/placement.h"
#include "base/strings.h"
#include "fuse/fuse.h"
#include "fuse/trace_tail.h"
#include "graph/edit.h"
#include "graph/operators.h"
#include "host/program/selector.h"
#include "infer/first_layer.h"
#include "infer/head/find_head.h"
#include "infer/head/head_tail.h"
#include "infer/infer.h"
#include "infer/network.h"
#include "infer/trial/bars.h"
#include "infer/trial/judge.h"
#include "infer/trial/objections.h"
#include "infer/trial/scaling.h"

namespace amble::infer {
namespace {

using graph::Graph;

constexpr int most_head_photos = 12;
constexpr const char* write_task = "write the task to a file for --task";
constexpr const char* no_objects =
    "on these photos, no reading of them gives boxes that follow their objects; give photos that "
    "show what the model looks for, or write the task to a file for --task";
constexpr const char* no_scores =
    "a classifier must give the scores of all its classes, so export it without any last ArgMax or "
    "TopK; or write the task to a file for --task, where the task raw gives the outputs as they "
    "are";

std::vector<TensorSpec> output_specs(const Graph& graph) {
  std::vector<TensorSpec> specs;
  for (const host::NamedShape& output : fuse::shapes_of(graph, graph.outputs)) {
    specs.push_back({output.name, output.type, output.shape});
  }
  return specs;
}

bool has_metadata(const Graph& graph, const std::string& key, const std::string& value) {
  const auto found = graph.metadata.find(key);
  return found != graph.metadata.end() && found->second == value;
}

class Settler {
 public:
  Settler(Reading& reading, const Statement& statement)
      : reading_(reading),
        statement_(statement),
        onnx_(statement.onnx),
        translation_(statement.translation) {}

  bool run() {
    if (reading_.preprocessing) {
      layer_ = measure_first_layer(reading_.graph, *reading_.preprocessing);
    }
    consult_graph();
    if (!reading_.preprocessing) return conclude_without_trial();
    choose_fit();
    choose_color();
    list_scalings();
    const bool tries_task = onnx_.trial && !is_raw() && !is_files_own_task();
    const bool tries_scalings = scalings_.size() > 1 && layer_ && !statement_.provisional;
    if (tries_task || tries_scalings) photos_.emplace(onnx_.photos, settings());
    if (tries_scalings) compare_layers();
    if (is_files_own_task()) return conclude_with_scaling();
    if (!tries_task || photos_->count() == 0) return conclude_without_trial();

    start_trial();
    if (!reading_.task) {
      search("");
    } else if (const std::string objection = objection_to_task(); !objection.empty()) {
      search(objection);
    }
    try_bars();
    choose_among_scalings();
    const std::string objection = objection_to_task();
    if (!objection.empty()) refuse(objection, std::nullopt);
    const bool confirmed = following_of(*reading_.task, *trial_).convincing();
    if (needs_trial_ && !confirmed) refuse_unknown(no_objects);
    add_notes();
    return confirmed;
  }

 private:
  Preprocessing& settings() { return *reading_.preprocessing; }
  Judge judge() { return {*trial_, layer_.has_value()}; }
  bool is_raw() const { return reading_.task && reading_.task->kind == TaskKind::raw; }

  // What a file defines needs no trial, in which a weak detector's boxes may follow badly.
  bool is_files_own_task() const {
    if (!translation_ || !translation_->task || !reading_.task) return false;
    Task task = *reading_.task;
    task.labels.clear();
    return !statement_.task || task == *translation_->task;
  }

  bool conclude_with_scaling() {
    if (contest_ && photos_->count() > 0) start_trial();
    try_bars();
    choose_among_scalings();
    add_notes();
    return true;
  }

  // A weak detector's boxes follow badly on hard photos, however rightly they are read. How they
  // are read does not depend on the photo, so it is enough that they follow on the witness.
  std::string objection_to_task() {
    const Task& task = *reading_.task;
    std::string objection = judge().objection(task);
    if (objection.empty() || !layer_ || reading_.graph.inputs.size() > 1 ||
        !objection_to(task, *trial_).empty()) {
      return objection;
    }
    const TrialPhotos witness(witness_samples(), settings());
    Trial trial(without_ruinous_rounding(reading_.graph), witness, trial_->settings());
    const bool follows =
        following_of(task, trial).convincing() && Judge(trial, true).objection(task).empty();
    return follows ? "" : objection;
  }

  void start_trial() {
    trial_.emplace(without_ruinous_rounding(reading_.graph), *photos_, settings());
  }

  std::optional<Inferred> from_graph() const {
    const Shape& input = reading_.graph.types.at(reading_.graph.inputs[0]).shape;
    return task_from_graph(cut_after_layers(without_ruinous_rounding(reading_.graph)).tail, {},
                           input.empty() ? 1 : input[0]);
  }

  // Takes the task from the graph, or completes a stated one where the graph leaves no choice.
  void consult_graph() {
    std::optional<Task>& task = reading_.task;
    if (!statement_.task && task) {
      basis_ = reading_.peeled || !translation_ ? "the graph's NMS" : translation_->basis;
    }
    if (!task) {
      if (const std::optional<Inferred> inferred = from_graph()) {
        task = inferred->task;
        basis_ = inferred->basis;
        needs_trial_ = inferred->needs_trial && layer_;
      }
    }
    if (!task || task->kind != TaskKind::segment) return;
    if (task->scores.empty() && task->classes.empty()) {
      const std::optional<Inferred> inferred = from_graph();
      if (inferred && inferred->task.kind == TaskKind::segment) {
        task->scores = inferred->task.scores;
        task->classes = inferred->task.classes;
      }
    }
    if (!task->independent_planes && fuse::ends_in_sigmoid(reading_.graph, *task)) {
      task->independent_planes = true;
    }
  }

  // No classifier is trained on photos with bars.
  void choose_fit() {
    if (statement_.photo.fit || !reading_.task || reading_.task->kind != TaskKind::classify) return;
    if (!layer_ && !has_metadata(reading_.graph, "task", "classify")) return;
    settings().fit = Fit::crop;
    reasons_.emplace_back("a classifier is trained on crops");
  }

  // A stretched photo has no bars, so its boxes are in the right places under any detector. This
  // comes before the scalings' results are compared, which misplaced boxes would upset.
  void try_bars() {
    if (statement_.photo.fit || !onnx_.trial || statement_.provisional || !layer_) return;
    if (!is_misled_by_bars(reading_.graph, *reading_.task, onnx_.photos, settings())) return;
    settings().fit = Fit::stretch;
    for (Preprocessing& scaling : scalings_) scaling.fit = Fit::stretch;
    reasons_.emplace_back("the bars of a letterbox make the model misplace its boxes");
    if (!trial_) return;
    photos_.emplace(onnx_.photos, settings());
    start_trial();
  }

  void choose_color() {
    if (statement_.photo.color || !onnx_.trial || !layer_ || settings().color == ColorOrder::grey) {
      return;
    }
    if (!layer_->reads_blue_first()) return;
    settings().color = ColorOrder::bgr;
    reasons_.emplace_back("the first layer gives least weight to its first channel, as to blue");
  }

  void list_scalings() {
    const Graph& graph = reading_.graph;
    scalings_ = {settings()};
    const bool stated = statement_.photo.std || statement_.photo.mean;
    if (stated || !onnx_.trial || !is_floating(graph.types.at(graph.inputs[0]).type)) return;
    const std::vector<Preprocessing> usual = usual_scalings(settings(), layer_);
    if (usual[0] != settings()) {
      reasons_.emplace_back("the first layer's weights are as small as for pixels up to 255");
    } else if (has_metadata(graph, "author", "Ultralytics") && layer_ && layer_->gain > 1) {
      return;  // That exporter always scales as the default does, and the weights agree.
    }
    scalings_ = usual;
    if (translation_ && translation_->likely_scaling) prefer_scaling(*translation_->likely_scaling);
    settings() = scalings_[0];
  }

  // This needs no task, so the search for one can keep to the scalings that are left. Random
  // weights hold no such contest, as they are steadiest under whichever scaling saturates them.
  void compare_layers() {
    contest_.emplace(scalings_).compare_layers(reading_.graph, *photos_);
    // Some first layers have large weights although they take pixels of up to 255.
    const std::vector<Preprocessing> all = usual_scalings(settings(), std::nullopt);
    if (contest_->one_saw_nothing() && scalings_.size() < all.size()) {
      contest_.emplace(all).compare_layers(reading_.graph, *photos_);
    }
    scalings_ = contest_->candidates();
    settings() = scalings_[0];
  }

  void prefer_scaling(const Preprocessing& likely) {
    std::ranges::stable_partition(scalings_, [&](const Preprocessing& scaling) {
      return std::ranges::is_permutation(scaling.mean, likely.mean) &&
             std::ranges::is_permutation(scaling.std, likely.std);
    });
  }

  bool conclude_without_trial() {
    if (!reading_.task || needs_trial_) {
      refuse_unknown(
          onnx_.trial && reading_.preprocessing
              ? "give --calibrate some photos with objects for a trial, or write the task "
                "to a file for --task"
              : write_task);
    }
    try_bars();
    choose_among_scalings();
    if (layer_ && onnx_.trial && !statement_.provisional) try_blank_picture();
    add_notes();
    return false;
  }

  // Even with no photos, logits that are read as scores show, and so does a background that is read
  // as a class.
  void try_blank_picture() {
    if (reading_.task->kind != TaskKind::detect || reading_.graph.inputs.size() > 1) return;
    const std::uint8_t grey = settings().fill;
    const auto blank = [&](int) { return Sample{.image = {PixelFormat::grey, {1, 1}, {&grey}}}; };
    photos_.emplace(Samples{1, blank}, settings());
    start_trial();
    const Objection objection = objection_to(*reading_.task, *trial_);
    if (objection.empty() || objection.usual_when_untrained) return;
    refuse(text("{} (the photo was blank, as --calibrate gave none)", objection.words),
           std::nullopt);
  }

  // Looks for a task that passes, under each scaling in turn. `objection` is the evidence against
  // the present task, if there is one.
  void search(const std::string& objection) {
    std::vector<Task> starts;
    if (reading_.task) starts.push_back(*reading_.task);
    if (const std::optional<Inferred> inferred = statement_.task ? from_graph() : std::nullopt) {
      starts.push_back(inferred->task);
    }
    HeadFinding head;
    for (const Preprocessing& scaling : scalings_) {
      trial_->use(scaling);
      std::optional<Task> task = judge().find_task(starts);
      if (!task) {
        HeadFinding finding = try_head();
        if (finding.verdict > head.verdict) head = std::move(finding);
        if (head.verdict == HeadVerdict::needs_anchors) break;
        if (head.verdict == HeadVerdict::found) task = head.task;
      }
      if (!task) continue;
      if (statement_.task && task != reading_.task) refuse(objection, task);
      adopt(*task, head.words);
      return;
    }
    if (statement_.task) refuse(objection, std::nullopt);
    if (head.verdict > HeadVerdict::no_evidence) fail(ErrorCode::bad_task, "{}", head.words);
    if (reading_.task) refuse(objection, std::nullopt);
    if (!gives_one_row_each()) refuse_unknown(no_objects);
    const auto chooses = [](const graph::Node& node) {
      return graph::is_any(node, {"ArgMax", "TopK"});
    };
    refuse_unknown(std::ranges::any_of(reading_.graph.nodes, chooses) ? no_scores : write_task);
  }

  // Such outputs hold no boxes, whatever the photos show.
  bool gives_one_row_each() {
    return std::ranges::all_of(*trial_->outputs(0), [&](const Tensor& output) {
      return output.shape.size() < 2 ||
             (output.shape.size() == 2 && output.shape[0] == trial_->batch());
    });
  }

  HeadFinding try_head() {
    const std::vector<TensorSpec> outputs = output_specs(reading_.graph);
    if (reading_.tail || reading_.peeled || !could_be_head(outputs, settings().size)) return {};
    HeadTrial head{.outputs = outputs,
                   .input_size = settings().size,
                   .channels_last = settings().channels_last,
                   .anchors = statement_.anchors};
    if (statement_.labels) head.labels = statement_.labels->names;
    const int count = std::min(trial_->affordable_pictures(1), photos_->count());
    const int step = std::max(1, count / most_head_photos);
    for (int picture = 0; picture < count && std::ssize(head.photos) < most_head_photos;
         picture += step) {
      head.photos.push_back(std::move(trial_->inputs(picture)[0]));
    }
    head.run = [this, inputs = trial_->inputs(0)](const Tensor& photo) mutable {
      inputs[0] = photo;
      return trial_->run(inputs);
    };
    return find_head(head);
  }

  void adopt(const Task& task, const std::string& head_words) {
    settings() = trial_->settings();
    if (task == reading_.task) return;
    reading_.task = task;
    basis_ = "a trial";
    if (!task.head) return;
    reading_.notes.push_back(head_words);
    if (task.head->formulas.contains("objectness")) {
      reading_.notes.emplace_back(
          "a score is the class's times the objectness. No trial can show whether the model's own "
          "decoder takes the square root of that; if it does, give that task with --task, and put "
          R"(sqrt() round its formulas for "scores" and "objectness")");
    }
    basis_.clear();
    decode_head(reading_);
    start_trial();
  }

  void choose_among_scalings() {
    if (contest_) {
      if (trial_) contest_->compare_results(*reading_.task, *trial_);
      ScalingChoice choice = contest_->decide();
      settings().mean = choice.settings.mean;
      settings().std = choice.settings.std;
      reasons_.push_back(std::move(choice.reason));
    } else if (!scalings_.empty() && settings() != scalings_[0]) {
      reasons_.emplace_back("the model finds objects only with this scaling");
    }
    if (trial_) trial_->use(settings());
  }

  std::string preprocessing_flags() {
    const ColorOrder color = settings().color;
    return text("{}{} --fit {}",
                color == ColorOrder::grey  ? ""
                : color == ColorOrder::bgr ? "--color bgr "
                                           : "--color rgb ",
                scaling_flags(settings()), fit_names[static_cast<std::size_t>(settings().fit)]);
  }

  void add_notes() {
    if (!basis_.empty()) {
      reading_.notes.push_back(
          text("inferred the task from {}: {}", basis_, on_one_line(*reading_.task)));
    }
    if (reasons_.empty()) return;
    if (!statement_.photo.fit && settings().fit == Fit::letterbox && !is_raw()) {
      reasons_.emplace_back("no file shows the fit, so try --fit stretch if objects are missed");
    }
    reading_.notes.push_back(text("chose {}: {}", preprocessing_flags(), join(reasons_, "; ")));
  }

  [[noreturn]] void refuse(const std::string& objection, const std::optional<Task>& better) {
    const std::string subject =
        statement_.task ? "the task" : text("the inferred task {}", on_one_line(*reading_.task));
    std::string remedy = "check the task, and --mean, --std and --color";
    if (!onnx_.constants.empty()) {
      remedy += "; a --constant for the photo's size must be the network's own";
    }
    if (better) remedy = text("this task passes: {}", on_one_line(*better));
    fail(ErrorCode::bad_task,
         "{} fails its trial with {}: {}; {} (--no-trial skips the trial, for an untrained model)",
         subject, preprocessing_flags(), objection, remedy);
  }

  [[noreturn]] void refuse_unknown(const std::string& remedy) const {
    fail(ErrorCode::bad_task, "cannot tell the task from the outputs {}; {}",
         host::describe(fuse::shapes_of(reading_.graph, reading_.graph.outputs)), remedy);
  }

  Reading& reading_;
  const Statement& statement_;
  const OnnxOptions& onnx_;
  const std::optional<Translation>& translation_;
  std::optional<FirstLayer> layer_;      // Absent unless the network looks trained.
  std::vector<Preprocessing> scalings_;  // The candidates, likeliest first.
  std::string basis_;                    // What the task was inferred from, if it was.
  std::vector<std::string> reasons_;     // For the choices of preprocessing.
  bool needs_trial_ = false;  // Whether the task is only a proposal until photos confirm it.
  std::optional<TrialPhotos> photos_;
  std::optional<Trial> trial_;
  std::optional<ScalingContest> contest_;  // Absent if the scaling is not open.
};

}  // namespace

void decode_head(Reading& reading) {
  if (reading.tail) {
    fail(ErrorCode::bad_task,
         "the task's \"head\" and --tail both decode the outputs; give only one");
  }
  HeadTail head = make_head_tail(*reading.task, output_specs(reading.graph), reading.input_size());
  reading.graph = graph::join_graphs(reading.graph, head.tail);
  reading.tail = std::move(head.tail);
  reading.task = std::move(head.task);
}

bool settle(Reading& reading, const Statement& statement) {
  return Settler(reading, statement).run();
}

}  // namespace amble::infer
