#pragma once

#include <limits>
#include <string>
#include <vector>

#include "amble/decoder.h"
#include "cli/command.h"

namespace amble::cli {

/// The flags for the options that may change on each call, which several commands share.
class DecodeFlags {
 public:
  DecodeFlags() = default;
  /// For a command whose thresholds have other defaults.
  DecodeFlags(float conf, float iou) : options_{.conf = conf, .iou = iou} {}

  /// Appends --conf, --iou and the rest. This object must outlive the parsing.
  void add_to(std::vector<Argument>& arguments);

  /// Throws a UsageError for a value that no model could take. Call it before loading one.
  void check() const;

  /// Classes may have been given by their names among `labels`.
  DecodeOptions options(const std::vector<std::string>& labels) const;

  bool conf_given() const { return conf_ != no_conf; }

 private:
  static constexpr float no_conf = std::numeric_limits<float>::lowest();

  DecodeOptions options_;
  float conf_ = no_conf;
  std::vector<std::string> classes_;
  std::vector<std::string> class_conf_;
};

/// Reads "WIDTHxHEIGHT", the value of `flag`. An empty text gives an empty size.
Size parse_size(const std::string& value, std::string_view flag);

}  // namespace amble::cli
