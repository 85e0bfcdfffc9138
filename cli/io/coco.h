#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "amble/results.h"
#include "base/files.h"
#include "json/json.h"

namespace amble::cli {

/// What a COCO file gives as a detection's category.
enum class CategoryIds {
  automatic,  ///< COCO's own ids if the labels are COCO's 80 names, and else the class numbers.
  coco,       ///< COCO's own ids, from 1 to 90.
  classes,    ///< The model's class numbers.
};

/// Writes detections in COCO's results format, which pycocotools scores.
class CocoFile {
 public:
  CocoFile(const std::filesystem::path& path, CategoryIds ids,
           const std::vector<std::string>& labels);

  /// Call it once for each image. A name that is all digits, as COCO's are, becomes a number. If an
  /// earlier image has that id, this one's is "NAME-2".
  void add(const Results& results, const std::string& image);
  void finish();

 private:
  int category_of(int class_index) const;
  json::Json new_image_id(const std::string& name);

  PartialFile file_;
  std::vector<int> categories_;  // By class. Empty where the category is the class number.
  std::set<std::string> image_ids_;
  bool empty_ = true;
};

}  // namespace amble::cli
