#pragma once

#include <filesystem>
#include <string>

#include "amble/results.h"
#include "base/files.h"

namespace amble::cli {

/// Writes detections in COCO's results format, which pycocotools scores.
class CocoFile {
 public:
  /// With `official_ids`, classes 0 to 79 become COCO's own category ids, from 1 to 90.
  CocoFile(const std::filesystem::path& path, bool official_ids);

  /// A name that is all digits, as COCO's are, becomes a number.
  void add(const Results& results, const std::string& image);
  void finish();

 private:
  int category_of(int class_index) const;

  PartialFile file_;
  bool official_ids_;
  bool empty_ = true;
};

}  // namespace amble::cli
