#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "amble/model.h"

// A package's witness is a photo, with samples of what its device stages compute from that photo.
// docs/reference/witness.md describes how a device is tested by it. This is part of amble::host.
namespace amble {

/// What the witness photo showed of one of the model's device outputs.
struct WitnessedTensor {
  std::string name;    ///< The model's name for it.
  std::string buffer;  ///< The device's name for the tensor that holds it, or that comes nearest.
  std::string axes;    ///< How that tensor's axes lie, in words, such as "channels last".
  /// "sigmoid" or "softmax" if the device has applied that, and otherwise empty.
  std::string activation;
  /// "agrees", "differs", or "flat" if the values are right but hardly vary on this photo.
  std::string verdict;
  double correlation = 0;  ///< With the expected values, after each channel's mean is removed.
  double error = 0;        ///< The root of the mean squared difference from them.
};

struct WitnessReport {
  std::vector<WitnessedTensor> tensors;
  /// The input that the device was found to take, or that came nearest: (pixel - mean) / std.
  ColorOrder color = ColorOrder::rgb;
  std::array<float, 3> mean = {};
  std::array<float, 3> std = {};
  int calls = 0;        ///< Of the device, over all stages.
  std::string refusal;  ///< Why a Model refuses the device. Empty if it does not.

  bool passed() const { return refusal.empty(); }
};

/// Runs a package's witness on a device, even on one that describes no tensors. Throws if the
/// package has no witness, or if the device fails or its descriptions cannot be bound.
AMBLE_API WitnessReport check_device(const std::filesystem::path& package,
                                     std::shared_ptr<Device> device,
                                     const RunOptions& options = {});

}  // namespace amble
