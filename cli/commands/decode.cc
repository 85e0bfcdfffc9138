#include <fstream>
#include <memory>
#include <numeric>

#include "base/error.h"
#include "base/placement.h"
#include "base/strings.h"
#include "cli/commands/commands.h"
#include "cli/flags/decode_flags.h"
#include "cli/flags/model_flags.h"
#include "cli/flags/view_flags.h"
#include "cli/io/npy.h"
#include "cli/reports/results_text.h"
#include "formats/results_json.h"

namespace amble::cli {
namespace {

namespace fs = std::filesystem;

struct DecodeArguments {
  fs::path model;
  std::vector<fs::path> frames;
  ModelFlags model_flags;
  DecodeFlags decode_flags;
  ViewFlags view_flags;
  std::string frame_size;
  std::string fit;
  fs::path save;
  bool json = false;
};

std::int64_t count_calls(const fs::path& path, std::int64_t call_size) {
  std::error_code error;
  const auto size = static_cast<std::int64_t>(fs::file_size(path, error));
  if (error) {
    fail(ErrorCode::io, "cannot read '{}': {}; give a regular file of frames", path.string(),
         error.message());
  }
  if (size == 0 || call_size == 0 || size % call_size != 0) {
    fail(ErrorCode::invalid_argument,
         "'{}' has {} bytes, but a device call of this model gives {}; the file must hold one or "
         "more whole calls, padding included",
         path.string(), size, call_size);
  }
  return size / call_size;
}

class FrameDecoder {
 public:
  FrameDecoder(const DecodeArguments& arguments, Decoder decoder, DecodeOptions options)
      : arguments_(arguments), decoder_(std::move(decoder)), options_(std::move(options)) {}

  void run() {
    const std::vector<std::int64_t>& sizes = decoder_.buffer_sizes();
    const std::int64_t call_size = std::reduce(sizes.begin(), sizes.end());
    // Every file is checked before anything is printed.
    std::vector<std::int64_t> calls;
    calls.reserve(arguments_.frames.size());
    for (const fs::path& path : arguments_.frames) calls.push_back(count_calls(path, call_size));
    call_.resize(call_size);
    Bytes rest = std::as_bytes(std::span(call_));
    for (const std::int64_t size : sizes) {
      buffers_.push_back(rest.first(size));
      rest = rest.subspan(size);
    }
    for (std::size_t i = 0; i < calls.size(); ++i) decode_file(arguments_.frames[i], calls[i]);
  }

 private:
  void decode_file(const fs::path& path, std::int64_t calls) {
    std::ifstream file(path, std::ios::binary);
    for (std::int64_t call = 0; call < calls; ++call) {
      if (!file.read(call_.data(), std::ssize(call_))) {
        fail(ErrorCode::io, "cannot read '{}'; check its permissions", path.string());
      }
      for (options_.sample = 0; options_.sample < decoder_.batch(); ++options_.sample) {
        decoder_.decode(buffers_, results_, options_);
        report(path, call * decoder_.batch() + options_.sample);
      }
    }
  }

  void report(const fs::path& path, std::int64_t frame) {
    if (!arguments_.save.empty()) {
      save_tensors(results_.tensors, arguments_.save, text("{}-", lines_), arguments_.frames);
    }
    const auto format = arguments_.json ? formats::results_json : results_text;
    print_line(format(results_, decoder_.task().labels, path.string(), frame));
    ++lines_;
  }

  const DecodeArguments& arguments_;
  Decoder decoder_;
  DecodeOptions options_;
  std::vector<char> call_;
  std::vector<Bytes> buffers_;
  Results results_;
  std::int64_t lines_ = 0;
};

void decode(const DecodeArguments& arguments) {
  arguments.decode_flags.check();
  const Size frame_size = parse_size(arguments.frame_size, "--frame-size");
  LoadOptions load_options = arguments.model_flags.options();
  load_options.sample = arguments.frames[0];
  Decoder decoder = load_decoder(arguments.model, load_options);
  DecodeOptions options = arguments.decode_flags.options(decoder.task().labels);
  options.source = frame_size;
  options.view = arguments.view_flags.view();
  if (options.view != View{} && frame_size == Size{}) {
    throw UsageError("--area and --turn need --frame-size");
  }
  if (!arguments.fit.empty()) options.fit = parse_enum<Fit>(arguments.fit, fit_names, "--fit");
  if (!arguments.save.empty() && decoder.task().kind != TaskKind::raw) {
    throw UsageError(R"(--save writes a graph's tensors, so it needs the task {"task": "raw"})");
  }
  FrameDecoder(arguments, std::move(decoder), std::move(options)).run();
}

}  // namespace

Command decode_command() {
  const auto state = std::make_shared<DecodeArguments>();
  Command command{
      .name = "decode",
      .summary = "Turn a device's raw output buffers into results",
      .arguments = {{"MODEL", &state->model, "A package, a vendor's build or a TFLite file"},
                    {"FRAMES", &state->frames, "Files of device calls, back to back"},
                    {"--json", &state->json, "Print a line of JSON for each frame"},
                    {"--save", &state->save, "Write a raw task's tensors there, as FRAME-NAME.npy",
                     "DIR"},
                    {"--frame-size", &state->frame_size,
                     "Give results in the pixels of a frame of this size", "WxH"},
                    {"--fit", &state->fit,
                     "How that frame was fitted to the input (default: a package's, or letterbox)",
                     "FIT", fit_names}},
      .examples = {"amble decode build/manifest.json frames.bin --conf 0.4 --json",
                   "amble decode yolo_mpk.json frames.bin --source yolo.onnx",
                   "amble decode yolo.amble frames.bin --frame-size 1280x720 --classes person,car"},
      .run = [state] { decode(*state); }};
  state->view_flags.add_to(command.arguments);
  state->decode_flags.add_to(command.arguments);
  state->model_flags.add_to(command.arguments);
  state->model_flags.add_engine_to(command.arguments);
  return command;
}

}  // namespace amble::cli
