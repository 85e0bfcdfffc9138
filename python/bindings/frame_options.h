#pragma once

#include "support.h"

namespace amble::python {

/// Applies the keyword if it is `area` or `turn`, and says whether it was.
bool set_view_option(View& view, std::string_view name, nb::handle value);

/// The keywords that describe a frame beyond its format: `matrix`, `full_range`, `area` and `turn`.
class FrameOptions {
 public:
  /// Takes its keywords out of `keywords`.
  explicit FrameOptions(nb::kwargs& keywords);

  Image applied_to(Image image) const;

 private:
  YuvMatrix matrix_ = YuvMatrix::bt601;
  bool full_range_ = false;
  View view_;
};

}  // namespace amble::python
