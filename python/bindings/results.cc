// The data of Results. The class that users see adds its methods in amble/_results.py.
#include <algorithm>

#include "base/strings.h"
#include "formats/packed_results.h"
#include "formats/results_json.h"
#include "loading.h"
#include "plan/names.h"

namespace amble::python {
namespace {

using namespace nb::literals;
using ResultsHandle = nb::handle_t<LabelledResults>;

const Results& results_of(ResultsHandle self) {
  return nb::inst_ptr<LabelledResults>(self)->results;
}

// A getter of one of the lists, as an array of `Width` columns that shares its memory.
template <auto Member, ElementType Type, int Width = 0>
Array column(ResultsHandle self) {
  const auto& list = results_of(self).*Member;
  const Shape shape = Width == 0 ? Shape{std::ssize(list)} : Shape{std::ssize(list), Width};
  return view(Type, shape, list.data(), self);
}

Array keypoints(ResultsHandle self) {
  const Results& r = results_of(self);
  return view(ElementType::float32, {std::ssize(r.boxes), r.keypoint_count, r.keypoint_size},
              r.keypoints.data(), self);
}

std::optional<Array> class_map(ResultsHandle self) {
  const Results& r = results_of(self);
  if (r.class_map.empty()) return std::nullopt;
  return view(ElementType::uint16, {r.size.height, r.size.width}, r.class_map.data(), self);
}

nb::dict tensors(ResultsHandle self) {
  nb::dict arrays;
  for (const Tensor& t : results_of(self).tensors) {
    arrays[nb::cast(t.name)] = view(t.type, t.shape, t.bytes.data(), self);
  }
  return arrays;
}

const Mask& mask_at(const Results& results, std::size_t index) {
  if (index < results.masks.size()) return results.masks[index];
  throw nb::index_error(
      text("there are {} masks, so none is number {}", results.masks.size(), index).c_str());
}

std::pair<SizePair, Array> mask_window(ResultsHandle self, std::size_t index) {
  const Results& r = results_of(self);
  const Mask& mask = mask_at(r, index);
  return {{mask.x, mask.y},
          view(ElementType::boolean, {mask.height, mask.width}, r.mask_pixels.data() + mask.offset,
               self)};
}

Array whole_mask(ResultsHandle self, std::size_t index) {
  const Results& r = results_of(self);
  const Mask& mask = mask_at(r, index);
  const std::size_t width = r.size.width;
  Tensor frame = {"", ElementType::boolean, {r.size.height, r.size.width}};
  frame.bytes.resize(width * r.size.height);
  const Bytes pixels = std::as_bytes(std::span(r.mask_pixels)).subspan(mask.offset);
  for (std::size_t y = 0; std::cmp_less(y, mask.height); ++y) {
    std::copy_n(pixels.data() + y * mask.width, mask.width,
                frame.bytes.data() + (mask.y + y) * width + mask.x);
  }
  return to_array(std::move(frame));
}

std::vector<std::string> labels(const LabelledResults& self) {
  std::vector<std::string> names;
  names.reserve(self.results.classes.size());
  for (const std::int32_t index : self.results.classes) {
    names.push_back(formats::label_or_number(*self.labels, index));
  }
  return names;
}

// A copy of some entries of a detector's or a classifier's results, in the order of `indices`.
ResultsObject select_entries(const LabelledResults& self, const std::vector<std::size_t>& indices) {
  const Results& from = self.results;
  Results to = {.task = from.task,
                .size = from.size,
                .keypoint_count = from.keypoint_count,
                .keypoint_size = from.keypoint_size};
  const std::size_t values = static_cast<std::size_t>(from.keypoint_count) * from.keypoint_size;
  for (const std::size_t i : indices) {
    to.scores.push_back(from.scores.at(i));
    to.classes.push_back(from.classes[i]);
    if (!from.boxes.empty()) to.boxes.push_back(from.boxes[i]);
    if (!from.angles.empty()) to.angles.push_back(from.angles[i]);
    const auto points = std::span(from.keypoints).subspan(i * values, values);
    to.keypoints.insert(to.keypoints.end(), points.begin(), points.end());
    if (from.masks.empty()) continue;
    Mask& mask = to.masks.emplace_back(from.masks[i]);
    const auto pixels =
        std::span(from.mask_pixels)
            .subspan(mask.offset, static_cast<std::size_t>(mask.width) * mask.height);
    mask.offset = to.mask_pixels.size();
    to.mask_pixels.insert(to.mask_pixels.end(), pixels.begin(), pixels.end());
  }
  return to_python({std::move(to), self.labels});
}

std::vector<int> class_numbers(const LabelledResults& self, const nb::kwargs& keywords) {
  DecodeOptions options;
  set_options(options, keywords, *self.labels);
  return options.classes;
}

std::vector<std::pair<int, std::int64_t>> areas_of_regions(ResultsHandle self) {
  const auto areas = region_areas(results_of(self));
  return {areas.begin(), areas.end()};
}

std::string json_line(const LabelledResults& self, const Path& input, std::int64_t frame) {
  return formats::results_json(self.results, *self.labels, input.string(), frame);
}

nb::bytes packed(const LabelledResults& self) {
  const std::string bytes = formats::pack_results(self.results, *self.labels);
  return nb::bytes(bytes.data(), bytes.size());
}

ResultsObject unpacked(const nb::bytes& bytes) {
  auto [results, names] = formats::unpack_results({bytes.c_str(), bytes.size()});
  return to_python(
      {std::move(results), std::make_shared<std::vector<std::string>>(std::move(names))});
}

// The subclass in Python. It lives as long as the process.
PyObject* results_class = nullptr;

}  // namespace

ResultsObject to_python(LabelledResults results) {
  const nb::object instance = nb::inst_alloc(results_class);
  new (nb::inst_ptr<LabelledResults>(instance)) LabelledResults(std::move(results));
  nb::inst_mark_ready(instance);
  return nb::borrow<ResultsObject>(instance);
}

void bind_results(nb::module_& module) {
  using enum ElementType;
  using Self = const LabelledResults&;
  nb::class_<LabelledResults> type(module, "Results");
  results_class = type.ptr();
  module.def("set_results_class", [](nb::type_object_t<LabelledResults> subclass) {
    results_class = subclass.release().ptr();
  });
  type.def_prop_ro("boxes", column<&Results::boxes, float32, 4>, "Nx4: x0, y0, x1, y1.")
      .def_prop_ro("scores", column<&Results::scores, float32>, "A model gives the highest first.")
      .def_prop_ro("classes", column<&Results::classes, int32>)
      .def_prop_ro("labels", labels, "The name of each result's class, or else its number.")
      .def_prop_ro("angles", column<&Results::angles, float32>, "Radians, for oriented boxes.")
      .def_prop_ro("keypoints", keypoints, "NxKx2 or NxKx3.")
      .def_prop_ro("class_map", class_map, "HxW, for the segment task.")
      .def_prop_ro("tensors", tensors, "The graph's outputs by name, for the raw task.")
      .def_prop_ro(
          "size", [](Self self) { return to_pair(self.results.size); },
          "The (width, height) of the frame that coordinates refer to.")
      .def_prop_ro(
          "task",
          [](Self self) { return plan::task_kind_names[static_cast<int>(self.results.task)]; },
          "One of detect, classify, segment and raw.")
      .def_prop_ro(
          "has_masks", [](Self self) { return !self.results.masks.empty(); },
          "Whether `mask` has any to give.")
      .def("mask", whole_mask, "index"_a,
           "The mask of a detection, or of a segmenter's plane, over the whole frame.")
      .def("mask_window", mask_window, "index"_a,
           "The corner (x, y) and the pixels of the window that holds a detection's mask.")
      .def(
          "class_name",
          [](Self self, int number) { return formats::label_or_number(*self.labels, number); },
          "number"_a, "The name of any class, such as one in the class map, or else its number.")
      .def("__len__", [](Self self) { return self.results.scores.size(); });
  module.def("same_results",
             [](Self a, Self b) { return a.results == b.results && *a.labels == *b.labels; });
  module.def("select_results", select_entries);
  module.def("class_numbers", class_numbers);
  module.def("region_areas", areas_of_regions);
  module.def("results_json", json_line);
  module.def("pack_results", packed);
  module.def("unpack_results", unpacked);
}

}  // namespace amble::python
