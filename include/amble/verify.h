#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "amble/compile.h"
#include "amble/decoder.h"

namespace amble {

/// The error that one step of the pipeline adds.
struct Check {
  std::string step;     ///< "preprocessing", "split", "quantization" or "decoder".
  std::string measure;  ///< What `error` is, in words.
  double error = 0;
  double tolerance = 0;

  bool passed() const { return error <= tolerance; }
};

struct TensorNoise {
  std::string name;
  double signal_to_noise = 0;  ///< In decibels, against the float model.
};

struct Verification {
  std::vector<Check> checks;
  std::vector<TensorNoise> tensors;  ///< The device's, from the noisiest.
};

struct VerifyOptions {
  double quantization_tolerance = 0.2;
  /// Is checked in place of the package's fused decoder: one with a user's kernel, say.
  std::optional<Decoder> decoder;
};

/// Compares a package with the model that it was compiled from, one step at a time. Photos must be
/// RGB, BGR or grey. Not part of amble::host.
AMBLE_API Verification verify(const std::filesystem::path& package,
                              const std::filesystem::path& model, const Samples& samples,
                              const VerifyOptions& options = {});

}  // namespace amble
