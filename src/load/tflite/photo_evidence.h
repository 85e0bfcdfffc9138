#pragma once

#include <optional>
#include <string>

#include "amble/load.h"
#include "formats/pixel_scaling.h"
#include "json/json.h"

namespace amble::load {

/// What a TFLite file shows of how a photo becomes its input.
struct PhotoEvidence {
  PhotoOptions known;  ///< Has both a mean and a std, or neither.
  std::string basis;   ///< For those two, in words.
  /// Where they are not known: the values that the input can hold, and a scaling that has those.
  formats::ValueRange range = {};
  std::optional<Preprocessing> likely;
};

/// `settings` are the defaults for the input. `exported` says that the file has the metadata of an
/// exporter that always divides pixels by 255.
PhotoEvidence photo_evidence(const json::Json& description, const Preprocessing& settings,
                             bool exported);

}  // namespace amble::load
