#pragma once

#include <optional>
#include <span>
#include <vector>

#include "host/binding/agreement.h"
#include "host/binding/match.h"
#include "host/binding/possible_views.h"

// What a device's outputs on the witness photo say about its buffers. This only gathers evidence:
// match.h binds by it, and settles by names and shapes what the evidence leaves open.
namespace amble::host {

/// One guess at where a wanted tensor lies, and how the guess fared.
struct Reading {
  int tensor = 0;  ///< A place among the device's tensors.
  PossibleView view;
  std::optional<Activation> activation;  ///< What the device has applied.
  Agreement agreement;
};

struct Testimony {
  int form = 0;  ///< The place in photo_forms of what the network seems to have seen.
  /// For each wanted tensor, its best reading and then any that are about as good. Empty for a
  /// tensor that has no samples, or whose shape no free buffer has.
  std::vector<std::vector<Reading>> readings;

  /// The geometric mean over the best readings.
  double misfit() const;

  /// The mean over the best readings that are not flat. Nothing if all are.
  std::optional<double> correlation() const;

  /// Whether no tensor differs, and they correlate as well as a quantized network's do.
  bool agrees() const;
};

/// Tries each of the device's tensors, in each view and with each activation, as each wanted one.
/// `buffers` has an entry for each described tensor. Another form of the photo than `given_form` is
/// named only if it explains the buffers clearly better.
AMBLE_INTERNAL Testimony take_testimony(const std::vector<TensorSpec>& wanted,
                                        const std::vector<TensorSamples>& samples,
                                        const std::vector<TensorSpec>& described,
                                        std::span<const Bytes> buffers, int given_form = 0);

/// All that the testimony settles, for the binder.
AMBLE_INTERNAL Clues clues_from(const Testimony& testimony, const std::vector<TensorSpec>& wanted);

/// The samples that have the tensor's name and shape, or null.
const TensorSamples* samples_of(const TensorSpec& tensor,
                                const std::vector<TensorSamples>& samples);

}  // namespace amble::host
