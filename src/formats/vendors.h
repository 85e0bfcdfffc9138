#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "formats/file_set.h"
#include "host/binding/physical_shape.h"
#include "plan/plan.h"

// The table of vendors' formats. Code outside a vendor's folder learns of it only from here, so a
// new format is a folder with one Vendor, and a line in vendors.cc.
namespace amble::formats {

/// Where a reader leaves a build's host graphs in Plan::files, and what a plan calls them.
inline constexpr const char* preamble_file = "preamble.onnx";
inline constexpr const char* postamble_file = "postamble.onnx";

/// What runs the device stages that have one Stage::format.
struct Processor {
  std::string_view format;
  std::string_view name;
  /// False for a helper core that works on the accelerator's results.
  bool is_accelerator = true;
};

struct Vendor {
  std::string_view format;     ///< The format's name in flags.
  std::string_view manifests;  ///< What its manifests are called, for messages.
  /// Whether a file's path in a folder or an archive is that of a manifest.
  bool (*is_manifest_path)(const std::filesystem::path& path) = nullptr;
  /// For a JSON file that a user names: the manifest beside it that it stands for, if any.
  std::optional<std::string> (*manifest_for)(const json::Json& contents,
                                             const std::string& name) = nullptr;
  plan::Plan (*read)(const FileSet& files, const std::string& manifest) = nullptr;
  /// The text of a manifest for a plan. Null if Amble does not write this format.
  std::string (*write)(const plan::Plan& plan) = nullptr;

  /// How the shapes of the device's outputs relate to those of the model.
  host::AxisOrder output_axes = host::AxisOrder::logical;
  /// Whether the reader leaves the preprocessing to be found from the inputs and `preamble_file`.
  bool has_preamble = false;
  std::span<const Processor> processors;

  /// These two are for a format that keeps its manifest in Plan::vendor.
  std::string_view transform_processor;
  std::optional<int> (*stated_batch)(const plan::Plan& plan) = nullptr;
};

AMBLE_INTERNAL std::span<const Vendor> vendors();

/// The processor of a vendor's device stage. Null for any other stage.
AMBLE_INTERNAL const Processor* processor_of(const plan::Stage& stage);

/// What runs the stage, for reports: a vendor's processor, "NPU" or "host".
AMBLE_INTERNAL std::string_view processor_name(const plan::Plan& plan, const plan::Stage& stage);

/// The batch size that the manifest in Plan::vendor states, if there is one.
AMBLE_INTERNAL std::optional<int> stated_batch(const plan::Plan& plan);

}  // namespace amble::formats
