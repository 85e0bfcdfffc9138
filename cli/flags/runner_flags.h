#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "amble/model.h"
#include "cli/command.h"
#include "cli/flags/model_flags.h"
#include "cli/flags/onnx_flags.h"
#include "cli/flags/photo_flags.h"
#include "cli/io/inputs.h"

namespace amble::cli {

/// MODEL and the flags that say how to run it, which `run`, `bench` and `eval` share.
class RunnerFlags {
 public:
  /// This object must outlive the parsing.
  void add_to(std::vector<Argument>& arguments);

  /// Throws a UsageError for a value out of range.
  RunOptions run_options() const;
  /// An ONNX model faces its trial on `inputs`.
  Model load(const std::vector<Input>& inputs = {}) const;

  /// Loads MODEL, and then `other` on `device`. Both get the flags, unless only one is a source
  /// model. Each then goes without those that are meant for the other kind.
  std::vector<Model> load_with(const std::filesystem::path& other, const std::string& device,
                               const std::vector<Input>& inputs) const;

  /// The files that the model is read from, which no output may replace.
  std::vector<std::filesystem::path> files() const;

  /// The device's outputs as the model's files describe them, which `amble decode` expects.
  std::vector<TensorSpec> stored_outputs() const;

  const std::filesystem::path& path() const { return path_; }
  /// What --device says, or else the name of the default.
  std::string device() const;

 private:
  Model open(LoadOptions options, const std::vector<Input>& inputs) const;
  bool runs_as_it_is(const LoadOptions& options) const;
  bool is_source_model(const LoadOptions& options) const;

  std::filesystem::path path_;
  std::string device_;
  ModelFlags load_;
  PhotoFlags photo_;
  OnnxFlags onnx_;
  RunOptions options_;
  bool no_witness_ = false;
  float timeout_ = std::chrono::duration<float>(options_.device_timeout).count();
};

}  // namespace amble::cli
