#pragma once

#include <cstdint>
#include <vector>

#include "amble/preprocessor.h"
#include "amble/results.h"
#include "amble/samples.h"

namespace amble::infer {

/// How the trial changes a picture, to see whether the model's results change as they should.
enum class Change {
  none,
  dim,    ///< Half as bright.
  dark,   ///< A quarter as bright.
  moved,  ///< Mirrored and shrunk into a corner, as `moved_box` describes.
  /// These three squeeze the picture to make room for two bars. It then lies between them, or
  /// above or below both.
  between_bars,
  above_bars,
  below_bars,
};

/// The rows of each of those bars, in a picture of `size`.
inline int bar_height(Size size) {
  return size.height / 6;
}

/// Where `box`, in a picture of `size`, lies after Change::moved.
Box moved_box(const Box& box, Size size);

/// The witness photo alone.
Samples witness_samples();

/// The pictures of a trial: some of the user's samples, fitted to the network's input. If there are
/// only a few, shrunken copies follow them, so that one photo is enough for a trial.
class TrialPhotos {
 public:
  /// Reads up to `most` samples. Of `settings`, only the size and the fit count. A sample that
  /// holds nothing is left out.
  TrialPhotos(const Samples& samples, const Preprocessing& settings, int most = 32);

  /// The witness photo, followed by up to `count` of the clear photos. Any further input of the
  /// witness is that of the first photo.
  TrialPhotos after_witness(int count) const;

  int count() const { return static_cast<int>(pictures_.size()); }

  /// How many of the first pictures are the user's own.
  int originals() const { return originals_; }

  /// The places of those that have some contrast. A blank frame, or one taken in the dark, says
  /// nothing of how the model responds to photos.
  const std::vector<int>& clear_photos() const { return clear_photos_; }

  /// False if the samples hold the input as numbers, which cannot be changed as a photo can.
  bool can_change() const { return can_change_; }

  Sample sample(int index, Change change) const;

 private:
  explicit TrialPhotos(Size size) : size_(size) {}

  struct Picture {
    std::vector<std::uint8_t> rgb;  ///< Empty if `tensors` has every input.
    std::vector<Tensor> tensors;
  };

  Size size_;
  std::vector<Picture> pictures_;
  int originals_ = 0;
  std::vector<int> clear_photos_;
  bool can_change_ = true;
};

}  // namespace amble::infer
