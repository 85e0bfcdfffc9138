#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "amble/compile.h"
#include "amble/load.h"
#include "cli/command.h"

namespace amble::cli {

/// The flags that say what a model's outputs mean: --task, --tail, --labels and --anchors. The
/// object must outlive the parsing.
class TaskFlags {
 public:
  void add_to(std::vector<Argument>& arguments);

  /// Reads the files that the flags name, and sets just these four options.
  LoadOptions options() const;
  void apply_to(CompileOptions& options) const;

  /// The files that the flags name. An entry is empty if its flag was not given.
  std::vector<std::filesystem::path> files() const { return {task_, tail_, labels_}; }

 private:
  std::filesystem::path task_;
  std::filesystem::path tail_;
  std::filesystem::path labels_;
  std::vector<float> anchors_;
};

/// The flags that say how a package or a vendor's build is opened, which several commands share.
/// The object must outlive the parsing.
class ModelFlags {
 public:
  /// Appends --task, --tail, --source and the rest.
  void add_to(std::vector<Argument>& arguments);
  void add_engine_to(std::vector<Argument>& arguments);

  /// Reads the files that the flags name.
  LoadOptions options() const;

  /// The files that the flags name. An entry is empty if its flag was not given.
  std::vector<std::filesystem::path> files() const;

 private:
  TaskFlags task_;
  std::filesystem::path source_;
  std::filesystem::path tensors_;
  std::vector<std::string> bind_;
  std::string input_size_;
  std::string postamble_;
  std::string engine_ = "auto";
};

}  // namespace amble::cli
