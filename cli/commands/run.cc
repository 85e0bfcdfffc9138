#include <chrono>
#include <deque>

#include "base/file_kinds.h"
#include "base/files.h"
#include "cli/commands/commands.h"
#include "cli/flags/decode_flags.h"
#include "cli/flags/runner_flags.h"
#include "cli/flags/stream_flags.h"
#include "cli/flags/view_flags.h"
#include "cli/io/coco.h"
#include "cli/io/frame_line.h"
#include "cli/io/frames.h"
#include "cli/io/npy.h"
#include "cli/io/outputs.h"
#include "cli/io/photos.h"
#include "cli/io/pictures.h"
#include "cli/io/recording.h"
#include "cli/io/signals.h"
#include "cli/io/streams.h"
#include "cli/reports/progress.h"
#include "cli/reports/timeline.h"
#include "cli/secrets.h"

namespace amble::cli {
namespace {

using std::filesystem::path;

struct RunArguments {
  RunnerFlags model;
  std::vector<path> inputs;
  DecodeFlags decode;
  ViewFlags view;
  StreamFlags streams;
  bool lend = false;
  bool json = false;
  path draw;
  path save;
  path coco;
  bool coco_ids = false;
  bool class_ids = false;
  path record;
  path trace;
};

void check_flags(const RunArguments& flags) {
  flags.decode.check();
  for (const path& output : {flags.draw, flags.save, flags.coco, flags.record, flags.trace}) {
    if (scheme_of(output.native()).empty()) continue;
    throw UsageError(text("the output '{}' is an address; give a path", output.string()));
  }
  if (flags.coco_ids && flags.class_ids) {
    throw UsageError("give --coco-ids or --class-ids, not both");
  }
  if (flags.coco.empty() && (flags.coco_ids || flags.class_ids)) {
    throw UsageError(text("{} needs --coco", flags.coco_ids ? "--coco-ids" : "--class-ids"));
  }
}

CategoryIds category_ids(const RunArguments& flags) {
  if (flags.class_ids) return CategoryIds::classes;
  return flags.coco_ids ? CategoryIds::coco : CategoryIds::automatic;
}

class Run {
 public:
  explicit Run(const RunArguments& flags)
      : flags_(flags),
        depth_(flags.model.run_options().queue_depth),
        inputs_(list_inputs(flags.inputs, flags.view.view())),
        streams_(inputs_, flags.streams.options(inputs_)),
        model_(flags.model.load(inputs_)) {
    decode_ = flags.decode.options(model_.task().labels);
    check_task();
    if (!flags.draw.empty()) pictures_.emplace(flags.draw, model_.task().labels);
    if (!flags.record.empty()) stored_outputs_ = flags.model.stored_outputs();
    check_outputs();
    if (!flags.coco.empty()) coco_.emplace(flags.coco, category_ids(flags), model_.task().labels);
    if (!flags.trace.empty()) timeline_.emplace(flags.trace, model_.stages(), flags.lend);
    if (!flags.record.empty()) recording_.emplace(flags.record);
  }

  void all() {
    try {
      run_frames();
    } catch (const Error& error) {
      // What a stream gave cannot be had again, so it is kept whatever ends the run.
      if (!streams_.empty() && done_ > 0) keep_outputs(error);
      throw;
    }
    streams_.stop();
    // A run whose streams gave nothing leaves the old files.
    if (streams_.empty() || done_ > 0) finish_outputs();
    progress_.clear();
    streams_.report();
    if (failures_ > 0) {
      fail(ErrorCode::io, "{} of {} photos and frames could not be run", failures_,
           failures_ + done_);
    }
    if (const int damaged = reader_.damaged_videos(); damaged > 0) {
      fail(ErrorCode::io, "{} damaged; every frame that could be read was run",
           damaged == 1 ? "a video is" : text("{} videos are", damaged));
    }
  }

 private:
  struct Job {
    JobId id = 0;
    std::vector<Frame> frames;
    std::string raw;
  };

  void run_frames() {
    using namespace std::chrono_literals;
    if (pictures_) photo_module();  // Loading it later would cost the streams some frames.
    streams_.start();
    const auto start = std::chrono::steady_clock::now();
    while (!stop_was_asked() &&
           std::chrono::steady_clock::now() - start < flags_.streams.duration()) {
      if (submit_next()) {
        if (jobs_.size() >= depth_) collect();
      } else if (streams_.ended()) {
        break;
      } else if (jobs_.empty()) {
        streams_.wait(100ms);
      } else {
        collect(2ms);  // A stream's next frame may come before that job ends.
      }
    }
    // A signal is how a live run ends. A run of files that it cuts short has failed.
    if (stop_was_asked() && streams_.empty()) fail(ErrorCode::cancelled, "interrupted");
    while (!jobs_.empty()) collect();
  }

  void finish_outputs() {
    if (pictures_) pictures_->finish();
    if (coco_) coco_->finish();
    if (timeline_) timeline_->finish();
    if (recording_) recording_->commit();
  }

  // The failure that ended the run is the one to report.
  void keep_outputs(const Error& failure) {
    progress_.clear();
    try {
      finish_outputs();
    } catch (const Error& error) {
      if (std::string_view(error.what()) != failure.what()) warn("{}", error.what());
    }
  }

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
    if (!flags_.save.empty() && kind != TaskKind::raw) {
      throw UsageError("--save needs the task raw");
    }
    if (!flags_.draw.empty() && kind == TaskKind::raw) {
      throw UsageError("the task raw has nothing to draw; use --save, or give a --task");
    }
  }

  // Runs before any output is written.
  void check_outputs() const {
    std::vector<Output> outputs = {{flags_.coco, FileKind::results},
                                   {flags_.record, FileKind::recording},
                                   {flags_.trace, FileKind::timeline}};
    std::vector<path> read = flags_.model.files();
    for (const Input& input : inputs_) {
      read.push_back(input.path == "-" ? "/dev/stdin" : input.path);
      if (!pictures_) continue;
      outputs.push_back(
          {pictures_->path_of(input), input.is_video() ? FileKind::video : FileKind::photo});
    }
    require_all_replaceable(outputs, read);
    if (flags_.record.empty()) return;
    for (const path& file : flags_.model.files()) {
      if (file != flags_.model.path() && kind_by_name(file) != FileKind::onnx) continue;
      require_no_part_of(file, flags_.record, stored_outputs_);
    }
  }

  // One bad input among several does not stop the others.
  void give_up_on(std::size_t frames, const Error& error) {
    progress_.clear();
    const bool alone = inputs_.size() == 1 && done_ == 0;
    if (alone || error.code() == ErrorCode::timeout) throw error;
    warn("{}", error.what());
    failures_ += static_cast<std::int64_t>(frames);
  }

  std::optional<Frame> next_of_files() {
    while (!stop_was_asked()) {
      try {
        return reader_.next();
      } catch (const Error& error) {
        give_up_on(1, error);
      }
    }
    return std::nullopt;
  }

  // Files and streams take turns. No value if the files are done and no stream has a frame now.
  std::optional<Frame> next_frame() {
    streams_first_ = !streams_first_;
    std::optional<Frame> frame = streams_first_ ? streams_.take() : std::nullopt;
    if (!frame) frame = next_of_files();
    return frame ? frame : streams_.take();
  }

  void give_up_on(const Job& job, const Error& error) {
    // Options that the model cannot take would fail on every frame.
    if (error.code() == ErrorCode::invalid_argument) {
      progress_.clear();
      throw error;
    }
    const std::string name = job.frames[0].input->path.string();
    give_up_on(job.frames.size(), Error(error.code(), text("'{}': {}", name, error.what())));
  }

  // Submits the next batch, or as much of one as there is. False if there is no frame.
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
    for (const Frame& frame : job.frames) request.images.push_back(frame.image);
    // The job holds its frames until it is collected, so this pointer owns nothing.
    if (flags_.lend) request.image_owner = {std::shared_ptr<void>(), &job};
    if (recording_) {
      request.on_buffers = [this, &job](std::span<const Bytes> buffers) {
        job.raw = frame_bytes(model_.outputs(), buffers, model_.activations(), stored_outputs_);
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

  void collect(Model::Timeout timeout = {}) {
    Job& job = jobs_.front();
    if (!model_.wait(job.id, outcome_, timeout)) return;
    if (timeline_) timeline_->add(outcome_);
    if (outcome_.error) give_up_on(job, *outcome_.error);
    if (recording_) recording_->append(job.raw);
    for (std::size_t i = 0; i < outcome_.results.size(); ++i) {
      deliver(outcome_.results[i], job.frames[i]);
    }
    jobs_.pop_front();
    if (streams_.empty()) progress_.set_total(reader_.total());
    progress_.show(done_ + failures_);
  }

  void deliver(const Results& results, const Frame& frame) {
    const Input& input = *frame.input;
    const std::string name = input.is_video() ? text("{}:{}", input.stem, frame.index) : input.stem;
    const auto format = flags_.json ? frame_json : frame_text;
    progress_.clear();
    print_line(format(results, model_.task().labels, frame));
    if (coco_) coco_->add(results, name);
    if (pictures_) pictures_->add(results, frame);
    if (!flags_.save.empty()) {
      save_tensors(results.tensors, flags_.save, text("{}-{}-", input.stem, frame.index));
    }
    ++done_;
  }

  const RunArguments& flags_;
  DecodeOptions decode_;
  std::size_t depth_;
  std::vector<Input> inputs_;
  FrameReader reader_{inputs_};
  Streams streams_;
  bool streams_first_ = false;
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
  arguments.push_back({"INPUT", &flags->inputs,
                       "Photos, folders of photos, videos, rtsp:// and http:// addresses, cameras "
                       "such as /dev/video0, and - for a video on standard input"});
  flags->decode.add_to(arguments);
  flags->view.add_to(arguments);
  flags->streams.add_to(arguments);
  arguments.insert(
      arguments.end(),
      {{"--json", &flags->json, "Print a line of JSON for each frame"},
       {"--draw", &flags->draw, "Write annotated photos and videos to this folder", "DIR"},
       {"--save", &flags->save, "Write the tensors of the task raw to this folder, as .npy", "DIR"},
       {"--coco", &flags->coco, "Write the detections in COCO's results format", "FILE"},
       {"--coco-ids", &flags->coco_ids,
        "Write COCO's category ids, 1 to 90 (the default for a model with COCO's 80 names)"},
       {"--class-ids", &flags->class_ids, "Write the model's class numbers as the categories"},
       {"--record", &flags->record, "Save the device's raw frames, for decode and replay", "FILE"},
       {"--lend", &flags->lend, "Preprocess on the host threads, and not on the one that submits"},
       {"--trace", &flags->trace, "Write a timeline of the stages, for Perfetto", "FILE"}});
  return {.name = "run",
          .summary = "Run a model on photos, video or cameras",
          .arguments = std::move(arguments),
          .examples = {"amble run yolo.amble photo.jpg --draw out/",
                       "amble run yolo.amble val/ --conf 0.001 --iou 0.7 --coco results.json",
                       "amble run yolo.amble clip.mp4 --device openvino:NPU --json",
                       "amble run yolo.amble /dev/video0 rtsp://192.168.1.20/live --draw out/"},
          .run = [flags] {
            check_flags(*flags);
            Run run(*flags);
            catch_stop_signals();
            run.all();
          }};
}

}  // namespace amble::cli
