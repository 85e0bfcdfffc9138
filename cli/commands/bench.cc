#include <algorithm>
#include <random>

#include "base/file_kinds.h"
#include "base/strings.h"
#include "cli/commands/commands.h"
#include "cli/flags/decode_flags.h"
#include "cli/flags/runner_flags.h"
#include "cli/flags/view_flags.h"
#include "cli/io/inputs.h"
#include "cli/io/photos.h"
#include "cli/reports/timeline.h"
#include "host/preprocess/image.h"
#include "json/json.h"

namespace amble::cli {
namespace {

using json::Json;

using Clock = std::chrono::steady_clock;

struct BenchArguments {
  RunnerFlags model;
  DecodeFlags decode;
  std::filesystem::path photo;
  std::string size;
  std::string format;
  ViewFlags view;
  bool lend = false;
  int frames = 0;
  bool json = false;
  std::filesystem::path trace;
};

double milliseconds(Clock::duration duration) {
  return std::chrono::duration<double, std::milli>(duration).count();
}

// The times of one stage, or of whole jobs, in milliseconds.
struct Series {
  StageInfo stage;
  std::vector<double> times;

  // By nearest rank. The times must be sorted.
  double percentile(std::size_t percent) const {
    return times[(times.size() * percent + 99) / 100 - 1];
  }
};

struct Measurement {
  std::vector<Series> stages;
  Series latency = {{"whole job"}};
  double device_ms = 0;
  double elapsed_ms = 0;

  void add(const Outcome& outcome) {
    if (outcome.error) throw Error(*outcome.error);
    for (std::size_t i = 0; i < stages.size(); ++i) {
      stages[i].times.push_back(milliseconds(outcome.times[i].end - outcome.times[i].begin));
      if (stages[i].stage.on_device) device_ms += stages[i].times.back();
    }
    latency.times.push_back(milliseconds(outcome.times.back().end - outcome.times[0].begin));
  }
};

constexpr auto stated_formats = std::span(host::pixel_format_names).subspan(1);

// The frame to time, whose pixels it stores in `photo`.
Image make_frame(const BenchArguments& flags, Photo& photo) {
  if (!flags.photo.empty()) {
    if (!flags.size.empty()) throw UsageError("give --photo or --size, not both");
    if (!flags.format.empty()) throw UsageError("give --photo or --format, not both");
    photo = read_photo(flags.photo);
    return photo.image(flags.view.view());
  }
  photo.size = parse_size(flags.size.empty() ? "1920x1080" : flags.size, "--size");
  // No format takes more than four bytes a pixel.
  photo.pixels.resize(std::size_t{4} * photo.size.width * photo.size.height);
  std::ranges::generate(photo.pixels, std::minstd_rand());
  Image image = photo.image(flags.view.view());
  if (flags.format.empty()) return image;
  image.format = parse_enum<PixelFormat>(flags.format, host::pixel_format_names, "--format");
  return image;
}

// Keeps the queue full for the given number of frames, or else for three seconds.
Measurement measure(Model& model, const Request& request, const BenchArguments& flags) {
  Outcome outcome;
  for (int i = 0; i < flags.model.run_options().queue_depth; ++i) model.submit(request);
  while (model.wait_any(outcome)) {
    if (outcome.error) throw Error(*outcome.error);
  }

  std::optional<Timeline> timeline;
  if (!flags.trace.empty()) timeline.emplace(flags.trace, model.stages(), flags.lend);
  Measurement result;
  for (const StageInfo& stage : model.stages()) result.stages.push_back({stage});
  const auto collect = [&](Model::Timeout timeout) {
    while (model.wait_any(outcome, timeout)) {
      result.add(outcome);
      if (timeline) timeline->add(outcome);
    }
  };
  const auto start = Clock::now();
  std::int64_t frames = 0;
  do {
    model.submit(request);
    collect(std::chrono::seconds(0));
    frames += model.batch();
  } while (flags.frames > 0 ? frames < flags.frames
                            : Clock::now() - start < std::chrono::seconds(3));
  collect(std::nullopt);
  result.elapsed_ms = milliseconds(Clock::now() - start);

  if (timeline) timeline->finish();
  for (Series& series : result.stages) std::ranges::sort(series.times);
  std::ranges::sort(result.latency.times);
  return result;
}

void print(const Measurement& result, int batch, const BenchArguments& flags) {
  const std::size_t frames = result.latency.times.size() * batch;
  const double rate = 1000 * static_cast<double>(frames) / result.elapsed_ms;
  const double busy = result.device_ms / result.elapsed_ms / flags.model.run_options().instances;
  if (!flags.json) {
    const auto print_row = [](const Series& series, std::string_view place) {
      print_line(text("{:<24} {:<7} {:>10.3f} {:>10.3f}", series.stage.name, place,
                      series.percentile(50), series.percentile(99)));
    };
    print_line(text("{:<24} {:<7} {:>10} {:>10}", "stage", "on", "p50 ms", "p99 ms"));
    for (const Series& each : result.stages) {
      print_row(each, each.stage.on_device ? "device" : "host");
    }
    print_row(result.latency, "");
    print_line(text("{} frames at {:.1f} a second; device '{}' was busy {:.1f}% of the time",
                    frames, rate, flags.model.device(), 100 * busy));
    return;
  }
  const auto to_json = [](const Series& series) {
    return Json::object({{"p50_ms", series.percentile(50)}, {"p99_ms", series.percentile(99)}});
  };
  Json stages = Json::array();
  for (const Series& series : result.stages) {
    Json entry = to_json(series);
    entry.set("name", series.stage.name);
    entry.set("on_device", series.stage.on_device);
    stages.push(std::move(entry));
  }
  print_line(Json::object({{"device", flags.model.device()},
                           {"frames", frames},
                           {"frames_per_second", rate},
                           {"device_busy", busy},
                           {"latency", to_json(result.latency)},
                           {"stages", stages}})
                 .dump());
}

void bench(const BenchArguments& flags) {
  if (flags.frames < 0) throw UsageError("--frames must not be negative");
  flags.decode.check();
  if (!flags.trace.empty()) require_replaceable(flags.trace, FileKind::timeline, {&flags.photo, 1});
  const auto photo = std::make_shared<Photo>();
  const Image image = make_frame(flags, *photo);
  Model model = flags.photo.empty() ? flags.model.load()
                                    : flags.model.load(list_inputs({flags.photo}, image.view));
  Request request = {.decode = flags.decode.options(model.task().labels)};
  if (model.preprocessing()) {
    request.images.assign(model.batch(), image);
    if (flags.lend) request.image_owner = photo;
  } else {
    note("the model does not read photos, so its input buffers hold zeros");
    request.prepare = [](std::span<MutableBytes>, std::span<MutableBytes>) {};
  }
  print(measure(model, request, flags), model.batch(), flags);
}

}  // namespace

Command bench_command() {
  const auto flags = std::make_shared<BenchArguments>();
  std::vector<Argument> arguments;
  flags->model.add_to(arguments);
  flags->decode.add_to(arguments);
  flags->view.add_to(arguments);
  arguments.insert(
      arguments.end(),
      {{"--photo", &flags->photo, "The frame to run, in place of noise", "FILE"},
       {"--size", &flags->size, "The size of the frame of noise (default 1920x1080)", "WxH"},
       {"--format", &flags->format, "The format of the frame of noise (default bgr)", "FORMAT",
        stated_formats},
       {"--lend", &flags->lend, "Preprocess on the host threads, and not on the one that submits"},
       {"--frames", &flags->frames, "How many frames to time (default: 3 seconds of them)", "N"},
       {"--json", &flags->json, "Print the figures as JSON"},
       {"--trace", &flags->trace, "Write a timeline of the stages, for Perfetto", "FILE"}});
  return {.name = "bench",
          .summary = "Time each stage of a model, and see how busy the device is",
          .arguments = std::move(arguments),
          .examples = {"amble bench yolo.amble --photo street.jpg",
                       "amble bench build/ --device replay:frames.bin,latency=1.2",
                       "amble bench yolo.amble --queue-depth 1 --json"},
          .run = [flags] { bench(*flags); }};
}

}  // namespace amble::cli
