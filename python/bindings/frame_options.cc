#include "frame_options.h"

#include "base/error.h"
#include "base/strings.h"
#include "host/preprocess/image.h"

namespace amble::python {

bool set_view_option(View& view, std::string_view name, nb::handle value) {
  if (name != "area" && name != "turn") return false;
  if (value.is_none() || (name == "turn" && nb::try_cast(value, view.turn))) return true;
  if (std::array<int, 4> area = {}; name == "area" && nb::try_cast(value, area)) {
    view.area = {area[0], area[1], area[2], area[3]};
    return true;
  }
  fail(ErrorCode::invalid_argument, "the option {} cannot be {}; give {}", name,
       nb::repr(value).c_str(),
       name == "area" ? "(x, y, width, height) in whole pixels" : "0, 90, 180 or 270");
}

FrameOptions::FrameOptions(nb::kwargs& keywords) {
  if (keywords.empty()) return;
  const auto take = [&](const char* name) { return keywords.attr("pop")(name, nb::none()); };
  for (const char* name : {"area", "turn"}) set_view_option(view_, name, take(name));
  if (const nb::object matrix = take("matrix"); !matrix.is_none()) {
    matrix_ = parse_enum<YuvMatrix>(nb::str(matrix).c_str(), host::yuv_matrix_names, "matrix");
  }
  const nb::object full_range = take("full_range");
  if (full_range.is_none() || nb::try_cast(full_range, full_range_)) return;
  fail(ErrorCode::invalid_argument, "the option full_range cannot be {}; give True or False",
       nb::repr(full_range).c_str());
}

Image FrameOptions::applied_to(Image image) const {
  image.matrix = matrix_;
  image.full_range = full_range_;
  image.view = view_;
  return image;
}

}  // namespace amble::python
