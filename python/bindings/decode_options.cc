// The keywords that a Decoder and a Model take on each call.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstddef>

#include "amble/labels.h"
#include "base/error.h"
#include "base/placement.h"
#include "base/strings.h"
#include "frame_options.h"

namespace amble::python {
namespace {

using Names = std::vector<std::string>;

// A dict's key decides how long the list of thresholds becomes.
constexpr int max_class = 1'000'000;

// None leaves the option as it is.
template <typename T>
void set(T& option, std::string_view name, nb::handle value) {
  if (value.is_none() || nb::try_cast(value, option)) return;
  fail(ErrorCode::invalid_argument, "the option {} cannot be {}", name, nb::repr(value).c_str());
}

// One class number or name. Several classes may share a name.
std::vector<int> classes_of(nb::handle value, std::string_view option, const Names& labels) {
  int number = -1;
  if (nb::isinstance<nb::str>(value)) {
    // Digits are a number, as in the keys of JSON, unless a class has them as its name.
    const auto name = nb::cast<std::string>(value);
    const char* end = name.data() + name.size();
    const bool is_number = !name.empty() && std::from_chars(name.data(), end, number).ptr == end;
    if (!is_number || std::ranges::count(labels, name) > 0) return classes_named(labels, name);
  } else {
    set(number, option, value);
  }
  if (number >= 0 && number <= max_class) return {number};
  fail(ErrorCode::invalid_argument, "{} has {}, which is no class; give a name, or a number from 0",
       option, nb::repr(value).c_str());
}

void set_classes(DecodeOptions& options, nb::handle value, const Names& labels) {
  if (nb::isinstance<nb::str>(value) || !nb::hasattr(value, "__iter__")) {
    options.classes = classes_of(value, "classes", labels);
    return;
  }
  for (const nb::handle item : value) {
    for (const int index : classes_of(item, "classes", labels)) options.classes.push_back(index);
  }
}

void set_class_conf(DecodeOptions& options, nb::handle value, const Names& labels) {
  if (!nb::hasattr(value, "keys")) return set(options.class_conf, "class_conf", value);
  for (const nb::handle key : value) {
    float conf = NAN;
    set(conf, "class_conf", nb::object(value[key]));
    for (const std::size_t index : classes_of(key, "class_conf", labels)) {
      if (index >= options.class_conf.size()) options.class_conf.resize(index + 1, NAN);
      options.class_conf[index] = conf;
    }
  }
}

}  // namespace

void set_options(DecodeOptions& options, const nb::kwargs& keywords, const Names& labels) {
  for (const auto [key, value] : keywords) {
    const auto name = nb::cast<std::string_view>(key);
    const auto take = [&](std::string_view known, auto& option) {
      if (name == known) set(option, name, value);
      return name == known;
    };
    if (name == "classes") {
      if (!value.is_none()) set_classes(options, value, labels);
    } else if (name == "class_conf") {
      set_class_conf(options, value, labels);
    } else if (SizePair source = {options.source.width, options.source.height};
               take("source", source)) {
      options.source = {source.first, source.second};
    } else if (std::string_view fit; take("fit", fit)) {
      if (!value.is_none()) options.fit = parse_enum<Fit>(fit, fit_names, "fit");
    } else if (!take("conf", options.conf) && !take("iou", options.iou) &&
               !take("multi_label", options.multi_label) &&
               !take("class_agnostic", options.class_agnostic) &&
               !take("max_detections", options.max_detections) && !take("masks", options.masks) &&
               !take("sample", options.sample) && !set_view_option(options.view, name, value)) {
      fail(ErrorCode::invalid_argument, "there is no option '{}'; see amble.DecodeOptions", name);
    }
  }
}

}  // namespace amble::python
