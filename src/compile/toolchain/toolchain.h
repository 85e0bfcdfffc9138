#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "amble/device.h"
#include "devices/python/process.h"

// A toolchain runs in a Python process, whose side is python/amble/toolchains/worker.py:
//
//   start     the request, as an argument       ->  an answer, what it needs as JSON
//   build     an empty text                     ->  an answer, a report as JSON, the program
//   simulate  an empty text, the input buffers  ->  an answer, the output buffers
namespace amble::compiler {

/// What a vendor's compiler made of a core. See `Build` in python/amble/toolchains/interface.py.
struct VendorProgram {
  std::string bytes;
  std::string format;
  std::vector<TensorSpec> inputs;  ///< Both are empty if only the device's runtime knows them.
  std::vector<TensorSpec> outputs;
  std::optional<std::vector<std::string>> cpu_layers;
  std::vector<std::string> notes;
  /// Runs this program, whichever it is asked to load, while the toolchain lives. May be null.
  std::shared_ptr<Device> simulator;
};

/// A vendor's compiler in a process of its own, with a temporary folder for the model's parts.
class Toolchain {
 public:
  /// Takes NAME[:ARGUMENT][,KEY=VALUE...]. Throws, with the remedy, if it is not installed.
  explicit Toolchain(const std::string& description);

  const std::string& name() const { return name_; }
  const std::string& target() const { return target_; }
  bool takes_qdq() const { return takes_qdq_; }
  const std::filesystem::path& parts() const { return folder_.path(); }

  /// Compiles what parts() holds. Call it once.
  VendorProgram build() const;

 private:
  class TemporaryFolder {
   public:
    TemporaryFolder();
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;
    ~TemporaryFolder();

    const std::filesystem::path& path() const { return path_; }

   private:
    std::filesystem::path path_;
  };

  TemporaryFolder folder_;
  std::string name_;
  std::shared_ptr<devices::PythonProcess> process_;
  std::string target_;
  bool takes_qdq_ = false;
};

}  // namespace amble::compiler
