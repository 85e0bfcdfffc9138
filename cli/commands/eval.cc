#include <deque>
#include <memory>

#include "cli/commands/commands.h"
#include "cli/flags/decode_flags.h"
#include "cli/flags/runner_flags.h"
#include "cli/io/photos.h"
#include "cli/io/scorer.h"
#include "cli/reports/evaluation_report.h"
#include "cli/reports/progress.h"

namespace amble::cli {
namespace {

// A detector's mAP needs nearly all of its guesses, but a segmenter's threshold decides its result.
constexpr float eval_conf = 0.001f;
constexpr float eval_iou = 0.7f;
constexpr float eval_plane_conf = 0.5f;

struct EvalArguments {
  RunnerFlags model;
  std::vector<std::filesystem::path> photos;
  std::filesystem::path against;
  std::string against_device;
  DecodeFlags decode{eval_conf, eval_iou};
  ScoreOptions score;
  bool json = false;
};

// Runs photos a batch at a time, and keeps the model's queue full meanwhile.
void run_photos(Model& model, const DecodeOptions& decode, std::size_t depth,
                const std::vector<std::filesystem::path>& photos,
                const std::function<void(const Results&)>& deliver) {
  Progress progress("evaluating", std::ssize(photos));
  std::deque<JobId> jobs;
  Outcome outcome;
  std::size_t submitted = 0;
  for (std::size_t done = 0; done < photos.size();) {
    while (submitted < photos.size() && jobs.size() < depth) {
      std::deque<Photo> batch;
      Request request = {.decode = decode};
      while (submitted < photos.size() && std::ssize(batch) < model.batch()) {
        request.images.push_back(batch.emplace_back(read_photo(photos[submitted++])).image());
      }
      jobs.push_back(model.submit(request));
    }
    model.wait(jobs.front(), outcome);
    jobs.pop_front();
    if (outcome.error) {
      fail(outcome.error->code(), "'{}': {}", photos[done].string(), outcome.error->what());
    }
    for (const Results& results : outcome.results) deliver(results);
    done += outcome.results.size();
    progress.show(static_cast<std::int64_t>(done));
  }
}

// The result refers to all of the arguments but `name`.
ScoredModel as_scored(Model& model, const std::string& name, const EvalArguments& flags,
                      const std::vector<std::filesystem::path>& photos) {
  if (!model.preprocessing()) {
    fail(ErrorCode::unsupported, "'{}' does not read photos, so it cannot be scored on them", name);
  }
  DecodeOptions decode = flags.decode.options(model.task().labels);
  if (model.task().kind == TaskKind::segment && !flags.decode.conf_given()) {
    decode.conf = eval_plane_conf;
  }
  const auto run = [&, decode](const std::vector<std::int64_t>& places, const auto& deliver) {
    std::vector<std::filesystem::path> chosen;
    chosen.reserve(places.size());
    for (const std::int64_t place : places) chosen.push_back(photos.at(place));
    run_photos(model, decode, flags.model.run_options().queue_depth, chosen, deliver);
  };
  return {name, model.task(), model.class_count(), decode.classes, run};
}

void run_eval(const EvalArguments& flags) {
  flags.decode.check();
  if (flags.score.worst < 0) throw UsageError("--worst must be 0 or more");
  if (flags.against.empty() && !flags.against_device.empty()) {
    throw UsageError("--against-device needs --against");
  }
  const std::vector<Input> inputs = list_inputs(flags.photos);
  std::vector<std::filesystem::path> photos;
  for (const Input& input : inputs) {
    if (input.is_video()) {
      throw UsageError(text("'{}' is a video; give photos", input.path.string()));
    }
    photos.push_back(input.path);
  }
  Scorer scorer;
  std::vector<Model> models;
  if (flags.against.empty()) {
    models.push_back(flags.model.load(inputs));
  } else {
    models = flags.model.load_with(flags.against, flags.against_device, inputs);
  }
  std::vector<ScoredModel> scored;
  for (Model& model : models) {
    const std::filesystem::path& path = scored.empty() ? flags.model.path() : flags.against;
    scored.push_back(as_scored(model, path.string(), flags, photos));
  }
  const json::Json report = scorer.score(scored, photos, flags.score);
  print_line(flags.json ? report.dump() : evaluation_text(report));
}

}  // namespace

Command eval_command() {
  const auto flags = std::make_shared<EvalArguments>();
  std::vector<Argument> arguments = {
      {"--truth",
       &flags->score.truth,
       "COCO's JSON, YOLO's label folder or data.yaml, a folder for each class, or class maps",
       "PATH",
       {},
       true},
      {"--against", &flags->against, "A second model to compare with, class by class", "MODEL"},
      {"--against-device", &flags->against_device, "The device of the second model", "NAME"},
      {"--draw", &flags->score.draw, "Draw the worst photos in this folder", "DIR"},
      {"--worst", &flags->score.worst, "How many photos to list and draw (default 10)", "N"},
      {"--json", &flags->json, "Print one line of JSON, with figures from 0 to 1"}};
  flags->model.add_to(arguments);
  arguments.push_back({"PHOTOS", &flags->photos, "Labelled photos, or folders of them"});
  flags->decode.add_to(arguments);
  return {.name = "eval",
          .summary = "Score a model on labelled photos: mAP, top-1 or mean IoU",
          .arguments = std::move(arguments),
          .examples = {"amble eval yolo.amble val/ --truth instances_val.json",
                       "amble eval yolo.amble images/val --truth data.yaml --against yolov8n.onnx",
                       "amble eval resnet.onnx val/ --truth val/ --draw worst/"},
          .run = [flags] { run_eval(*flags); }};
}

}  // namespace amble::cli
