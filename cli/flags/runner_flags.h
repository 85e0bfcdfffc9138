#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "amble/model.h"
#include "cli/command.h"
#include "cli/model_flags.h"
#include "cli/photo_flags.h"

namespace amble::cli {

/// MODEL and the flags that say how to run it, which `run` and `bench` share.
class RunnerFlags {
 public:
  /// This object must outlive the parsing.
  void add_to(std::vector<Argument>& arguments);

  /// Throws a UsageError for a value out of range.
  RunOptions run_options() const;
  Model load() const;

  /// The device's outputs as the model's files describe them, which `amble decode` expects.
  std::vector<TensorSpec> stored_outputs() const;

  const std::filesystem::path& path() const { return path_; }
  const std::string& device() const { return device_; }

 private:
  std::filesystem::path path_;
  std::string device_ = "emulator";
  ModelFlags load_;
  PhotoFlags photo_;
  RunOptions options_;
  float timeout_ = std::chrono::duration<float>(options_.device_timeout).count();
};

}  // namespace amble::cli
