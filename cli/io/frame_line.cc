#include "cli/io/frame_line.h"

#include <cmath>

#include "cli/reports/results_text.h"
#include "formats/results_json.h"
#include "json/json.h"

namespace amble::cli {
namespace {

double to_milliseconds(double seconds) {
  return std::round(seconds * 1000) / 1000;
}

}  // namespace

std::string frame_json(const Results& results, const std::vector<std::string>& labels,
                       const Frame& frame) {
  const Input& input = *frame.input;
  json::Json line = json::Json::object({{"input", input.path.string()}});
  if (input.is_stream()) line.set("stream", input.stream);
  line.set("frame", frame.index);
  if (input.is_video()) line.set("time", to_milliseconds(frame.time));
  if (input.is_stream()) {
    line.set("clock", to_milliseconds(frame.clock));
    line.set("dropped", frame.dropped);
  }
  formats::add_results(line, results, labels);
  return line.dump();
}

std::string frame_text(const Results& results, const std::vector<std::string>& labels,
                       const Frame& frame) {
  const Input& input = *frame.input;
  const std::string name = input.is_stream()
                               ? text("{} at {:.2f} s", input.stream_name(), frame.time)
                               : input.path.string();
  return results_text(results, labels, name, frame.index);
}

}  // namespace amble::cli
