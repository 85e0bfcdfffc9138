#include "host/decode/options.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "base/error.h"

namespace amble::host {
namespace {

void check_threshold(std::string_view name, float value) {
  if (value >= 0 && value <= 1) return;
  const bool percentage = value > 1 && value <= 100;
  fail(ErrorCode::invalid_argument, "{} is {}, but must be from 0 to 1; {}", name, value,
       percentage ? text("for {}%, give {}", value, value / 100) : "give a number such as 0.25");
}

}  // namespace

void check_options(const DecodeOptions& options, int class_count) {
  check_threshold("conf", options.conf);
  check_threshold("iou", options.iou);
  for (const float conf : options.class_conf) {
    if (!std::isnan(conf)) check_threshold("an entry of class_conf", conf);
  }
  if (options.max_detections < 0) {
    fail(ErrorCode::invalid_argument, "max_detections is {}; give 0 or more",
         options.max_detections);
  }
  const auto check_class = [&](std::string_view option, int label) {
    if (label >= 0 && (class_count == 0 || label < class_count)) return;
    fail(ErrorCode::invalid_argument, "{} names class {}, which the model does not have; {}",
         option, label,
         class_count == 0 ? "classes count from 0" : text("choose from 0 to {}", class_count - 1));
  };
  for (const int label : options.classes) check_class("classes", label);
  if (options.class_conf.empty()) return;
  check_class("class_conf", static_cast<int>(options.class_conf.size()) - 1);
}

bool is_listed(const DecodeOptions& options, int label) {
  return options.classes.empty() || std::ranges::count(options.classes, label) > 0;
}

float threshold_of(const DecodeOptions& options, int label) {
  const bool has_own = label >= 0 && label < std::ssize(options.class_conf) &&
                       !std::isnan(options.class_conf[label]);
  return has_own ? options.class_conf[label] : options.conf;
}

float lowest_threshold(const DecodeOptions& options) {
  float lowest = options.classes.empty() ? options.conf : INFINITY;
  for (const int label : options.classes) lowest = std::min(lowest, threshold_of(options, label));
  if (!options.classes.empty()) return lowest;
  for (const float threshold : options.class_conf) lowest = std::fmin(lowest, threshold);
  return lowest;
}

bool is_wanted(const DecodeOptions& options, const Candidate& candidate) {
  return is_listed(options, candidate.label) &&
         candidate.score > threshold_of(options, candidate.label);
}

}  // namespace amble::host
