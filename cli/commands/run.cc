#include <csignal>
#include <deque>
#include <set>

#include "amble/convert.h"
#include "base/files.h"
#include "base/strings.h"
#include "base/tensor_spec.h"
#include "cli/coco.h"
#include "cli/commands.h"
#include "cli/decode_flags.h"
#include "cli/npy.h"
#include "cli/pictures.h"
#include "cli/progress.h"
#include "cli/results_text.h"
#include "cli/runner_flags.h"
#include "cli/timeline.h"

namespace amble::cli {
namespace {

using std::filesystem::path;

struct RunArguments {
  RunnerFlags model;
  std::vector<path> inputs;
  DecodeFlags decode;
  bool json = false;
  path draw;
  path save;
  path coco;
  bool coco_ids = false;
  path record;
  path trace;
};

volatile std::sig_atomic_t interrupted = 0;

// The first signal stops the run cleanly, so that no partial file stays on any file system. A
// second one kills.
void stop_on_signals() {
  struct sigaction action = {};
  action.sa_handler = [](int) { interrupted = 1; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

// One device call's buffers back to back, in the layouts that `amble decode` reads.
std::string frame_bytes(const std::vector<TensorSpec>& actual, std::span<const Bytes> buffers,
                        const std::vector<TensorSpec>& stored) {
  const BufferMap from = map_buffers(actual);
  const BufferMap to = map_buffers(stored);
  std::vector<std::string> parts;
  parts.reserve(to.sizes.size());
  for (const std::int64_t size : to.sizes) parts.emplace_back(size, '\0');
  for (std::size_t i = 0; i < stored.size(); ++i) {
    const Bytes source = buffers[from.buffer_of_tensor[i]];
    const MutableBytes part = std::as_writable_bytes(std::span(parts[to.buffer_of_tensor[i]]));
    if (actual == stored) {
      std::ranges::copy(source.first(part.size()), part.begin());
    } else {
      convert(actual[i], source, stored[i], part);
    }
  }
  return join(parts, "");
}

class Run {
 public:
  explicit Run(const RunArguments& flags)
      : flags_(flags),
        decode_(flags.decode.options()),
        depth_(flags.model.run_options().queue_depth),
        sources_(list_sources(flags.inputs)),
        model_(flags.model.load()) {
    check_task();
    if (!flags.draw.empty()) pictures_.emplace(flags.draw, model_.task().labels);
    check_outputs();
    if (!flags.coco.empty()) coco_.emplace(flags.coco, flags.coco_ids);
    if (!flags.trace.empty()) timeline_.emplace(flags.trace, model_.stages());
    if (flags.record.empty()) return;
    recording_.emplace(flags.record);
    stored_outputs_ = flags.model.stored_outputs();
  }

  void all() {
    while (submit_next()) {
      if (jobs_.size() >= depth_) collect();
    }
    while (!jobs_.empty()) collect();
    if (pictures_) pictures_->finish();
    if (coco_) coco_->finish();
    if (timeline_) timeline_->finish();
    if (recording_) recording_->commit();
    progress_.clear();
    if (failures_ == 0) return;
    fail(ErrorCode::io, "{} of {} photos and frames could not be run", failures_,
         failures_ + done_);
  }

 private:
  struct Job {
    JobId id = 0;
    std::vector<Frame> frames;
    std::string raw;
  };

  void check_task() const {
    const TaskKind kind = model_.task().kind;
    if (!model_.preprocessing()) {
      fail(ErrorCode::unsupported,
           "'{}' does not read photos; run it on tensors, from C++ or Python",
           flags_.model.path().string());
    }
    if (!flags_.coco.empty() && kind != TaskKind::detect) {
      throw UsageError("--coco needs a detector");
    }
    if (flags_.coco.empty() && flags_.coco_ids) throw UsageError("--coco-ids needs --coco");
    if (!flags_.save.empty() && kind != TaskKind::raw) {
      throw UsageError("--save needs the task raw");
    }
    if (!flags_.draw.empty() && kind == TaskKind::raw) {
      throw UsageError("the task raw has nothing to draw; use --save, or give a --task");
    }
  }

  // Before any of them is written.
  void check_outputs() const {
    std::vector<path> outputs = {flags_.coco, flags_.record, flags_.trace};
    std::erase(outputs, path());
    if (pictures_) {
      for (const Source& source : sources_) outputs.push_back(pictures_->path_of(source));
    }
    std::set<path> seen;
    for (const path& output : outputs) {
      require_replaceable(output);
      std::error_code error;  // Writing reports it.
      const path place = weakly_canonical(absolute(output), error);
      if (error || seen.insert(place).second) continue;
      throw UsageError(text("two outputs are '{}'", output.string()));
    }
  }

  // One bad source among several does not stop the others.
  void give_up_on(std::size_t frames, const Error& error) {
    progress_.clear();
    const bool alone = sources_.size() == 1 && done_ == 0;
    if (alone || error.code() == ErrorCode::timeout) throw error;
    warn("{}", error.what());
    failures_ += static_cast<std::int64_t>(frames);
  }

  std::optional<Frame> next_frame() {
    for (;;) {
      if (interrupted != 0) fail(ErrorCode::cancelled, "interrupted");
      try {
        return reader_.next();
      } catch (const Error& error) {
        give_up_on(1, error);
      }
    }
  }

  void give_up_on(const Job& job, const Error& error) {
    const std::string name = job.frames[0].source->path.string();
    give_up_on(job.frames.size(), Error(error.code(), text("'{}': {}", name, error.what())));
  }

  // Submits the next batch. False at the end.
  bool submit_next() {
    std::vector<Frame> frames;
    while (std::ssize(frames) < model_.batch()) {
      std::optional<Frame> frame = next_frame();
      if (!frame) break;
      frames.push_back(std::move(*frame));
    }
    if (frames.empty()) return false;
    Job& job = jobs_.emplace_back(Job{.frames = std::move(frames)});
    Request request = {.decode = decode_};
    for (const Frame& frame : job.frames) request.images.push_back(frame.photo.image());
    if (recording_) {
      request.on_buffers = [this, &job](std::span<const Bytes> buffers) {
        job.raw = frame_bytes(model_.outputs(), buffers, stored_outputs_);
      };
    }
    try {
      job.id = model_.submit(request);
    } catch (const Error& error) {
      give_up_on(job, error);
      jobs_.pop_back();
    }
    return true;
  }

  void collect() {
    Job& job = jobs_.front();
    model_.wait(job.id, outcome_);
    if (timeline_) timeline_->add(outcome_);
    if (outcome_.error) give_up_on(job, *outcome_.error);
    if (recording_) recording_->append(job.raw);
    for (std::size_t i = 0; i < outcome_.results.size(); ++i) {
      deliver(outcome_.results[i], job.frames[i]);
    }
    jobs_.pop_front();
    progress_.set_total(reader_.total());
    progress_.show(done_ + failures_);
  }

  void deliver(const Results& results, Frame& frame) {
    const Source& source = *frame.source;
    const std::string name =
        source.is_video ? text("{}:{}", source.stem, frame.index) : source.stem;
    const auto format = flags_.json ? results_json : results_text;
    progress_.clear();
    print_line(format(results, model_.task().labels, source.path.string(), frame.index));
    if (coco_) coco_->add(results, name);
    if (pictures_) pictures_->add(results, frame);
    if (!flags_.save.empty()) {
      save_tensors(results.tensors, flags_.save, text("{}-{}-", source.stem, frame.index));
    }
    ++done_;
  }

  const RunArguments& flags_;
  DecodeOptions decode_;
  std::size_t depth_;
  std::vector<Source> sources_;
  FrameReader reader_{sources_};
  std::deque<Job> jobs_;
  std::vector<TensorSpec> stored_outputs_;
  Model model_;  // After what its jobs use, so that it stops first.
  Outcome outcome_;

  std::optional<Pictures> pictures_;
  std::optional<CocoFile> coco_;
  std::optional<Timeline> timeline_;
  std::optional<PartialFile> recording_;
  Progress progress_{"running", 0};
  std::int64_t done_ = 0;
  std::int64_t failures_ = 0;
};

}  // namespace

Command run_command() {
  const auto flags = std::make_shared<RunArguments>();
  std::vector<Argument> arguments;
  flags->model.add_to(arguments);
  arguments.push_back({"INPUT", &flags->inputs, "Photos, folders of photos, and videos"});
  flags->decode.add_to(arguments);
  arguments.insert(
      arguments.end(),
      {{"--json", &flags->json, "Print a line of JSON for each frame"},
       {"--draw", &flags->draw, "Write annotated photos and videos to this folder", "DIR"},
       {"--save", &flags->save, "Write the tensors of the task raw to this folder, as .npy", "DIR"},
       {"--coco", &flags->coco, "Write the detections in COCO's results format", "FILE"},
       {"--coco-ids", &flags->coco_ids, "Turn classes 0 to 79 into COCO's category ids 1 to 90"},
       {"--record", &flags->record, "Save the device's raw frames, for decode and replay", "FILE"},
       {"--trace", &flags->trace, "Write a timeline of the stages, for Perfetto", "FILE"}});
  return {.name = "run",
          .summary = "Run a model on photos or video",
          .arguments = std::move(arguments),
          .examples = {"amble run yolo.amble photo.jpg --draw out/",
                       "amble run yolo.amble val/ --conf 0.001 --iou 0.7 --coco results.json",
                       "amble run yolo.amble clip.mp4 --device openvino:NPU --json"},
          .run = [flags] {
            Run run(*flags);
            stop_on_signals();
            run.all();
          }};
}

}  // namespace amble::cli
