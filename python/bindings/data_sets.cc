// The files of a data set: its photos, its class names and its settings.
#include "amble/labels.h"
#include "base/file_kinds.h"
#include "base/files.h"
#include "base/limits.h"
#include "formats/coco_classes.h"
#include "formats/labels.h"
#include "formats/photo_files.h"
#include "formats/yaml.h"
#include "loading.h"

namespace amble::python {

void bind_data_sets(nb::module_& module) {
  nb::class_<Labels>(module, "Labels").def_ro("names", &Labels::names);
  module.def("read_labels", &read_labels);
  module.def("labels_from_json", [](const std::string& json) {
    return formats::labels_from_json(json::Json::parse(json, "labels"), "labels");
  });
  module.def("plain_class_name", &formats::plain_class_name);
  module.def("coco_categories", &formats::coco_categories);
  module.def("yaml_as_json", [](const Path& path) {
    return formats::parse_yaml(read_file(path), text("'{}'", path.string()), ErrorCode::io).dump();
  });
  module.def("list_photos", &formats::list_photos);
  module.def("refuse_foreign_file", &refuse_foreign_file);
  module.def("is_video", [](const Path& path) { return kind_by_name(path) == FileKind::video; });
  module.attr("max_image_side") = limits::image_side;
  module.def("require_replaceable_photo", [](const Path& path, const std::vector<Path>& inputs) {
    require_replaceable(path, FileKind::photo, inputs);
  });
  module.def("write_bytes", [](const Path& path, const nb::bytes& bytes) {
    write_file(path, {bytes.c_str(), bytes.size()});
  });
}

}  // namespace amble::python
