#pragma once

#include <string>
#include <utility>
#include <vector>

#include "amble/export.h"

namespace amble::formats {

/// The form in which class names are compared: in lower case, without spaces, '_' and '-', and in
/// COCO's spelling where another is common. "Traffic_Light" is "trafficlight", "sofa" is "couch".
AMBLE_INTERNAL std::string plain_class_name(const std::string& label);

/// The id and the plain name of each of COCO's 80 categories, in the order of their ids.
AMBLE_INTERNAL std::vector<std::pair<int, std::string>> coco_categories();

}  // namespace amble::formats
