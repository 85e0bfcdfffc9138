#include "formats/coco_classes.h"

#include <array>
#include <sstream>
#include <string_view>

#include "base/files.h"

namespace amble::formats {
namespace {

// In the order of their ids, without the spaces within a name.
constexpr const char* coco_names =
    "person bicycle car motorcycle airplane bus train truck boat trafficlight firehydrant "
    "stopsign parkingmeter bench bird cat dog horse sheep cow elephant bear zebra giraffe "
    "backpack umbrella handbag tie suitcase frisbee skis snowboard sportsball kite baseballbat "
    "baseballglove skateboard surfboard tennisracket bottle wineglass cup fork knife spoon bowl "
    "banana apple sandwich orange broccoli carrot hotdog pizza donut cake chair couch "
    "pottedplant bed diningtable toilet tv laptop mouse remote keyboard cellphone microwave oven "
    "toaster sink refrigerator book clock vase scissors teddybear hairdrier toothbrush";

// Many label files call these classes as the Pascal VOC data set does.
constexpr auto other_spellings =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"motorbike", "motorcycle"},
                                                                  {"aeroplane", "airplane"},
                                                                  {"sofa", "couch"},
                                                                  {"tvmonitor", "tv"},
                                                                  {"hairdryer", "hairdrier"}});

// COCO's ids start at 1, and leave out ten numbers.
int coco_id(int place) {
  int id = place + 1;
  for (const int unused : {12, 26, 29, 30, 45, 66, 68, 69, 71, 83}) id += id >= unused ? 1 : 0;
  return id;
}

}  // namespace

std::string plain_class_name(const std::string& label) {
  std::string name = lower_case(label);
  std::erase_if(name, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  for (const auto& [other, usual] : other_spellings) {
    if (name == other) name = usual;
  }
  return name;
}

std::vector<std::pair<int, std::string>> coco_categories() {
  std::vector<std::pair<int, std::string>> categories;
  std::istringstream names(coco_names);
  for (std::string name; names >> name;) {
    categories.emplace_back(coco_id(static_cast<int>(categories.size())), name);
  }
  return categories;
}

}  // namespace amble::formats
