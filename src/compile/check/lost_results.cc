#include "compile/check/lost_results.h"

#include <algorithm>

#include "base/error.h"
#include "infer/trial/trial.h"

namespace amble::compiler {
namespace {

constexpr float sure_score = 0.4f;
constexpr float same_object_iou = 0.5f;
constexpr int leading_classes = 3;

void count_sure(const Results& results, const Results& others, int& sure, int& unmatched) {
  for (std::size_t i = 0; i < results.scores.size(); ++i) {
    if (results.scores[i] <= sure_score) continue;
    ++sure;
    unmatched += same_object(results, i, others) < 0 ? 1 : 0;
  }
}

}  // namespace

void LostResults::add(const Results& exact, const Results& rounded) {
  if (exact.task == TaskKind::detect) {
    count_sure(exact, rounded, expected, lost);
    count_sure(rounded, exact, found, added);
  } else if (exact.task == TaskKind::classify && !exact.classes.empty()) {
    const auto place = std::ranges::find(rounded.classes, exact.classes[0]);
    ++expected;
    const bool kept =
        place != rounded.classes.end() && place - rounded.classes.begin() < leading_classes;
    lost += kept ? 0 : 1;
  }
}

std::string LostResults::describe(TaskKind task) const {
  if (expected + found == 0) return {};
  if (task == TaskKind::classify) {
    return text("{} of {} best classes left the first three", lost, expected);
  }
  return text("{} of {} sure detections {} lost, and {} {} new", lost, expected,
              lost == 1 ? "is" : "are", added, added == 1 ? "is" : "are");
}

int same_object(const Results& results, std::size_t index, const Results& others) {
  int best = -1;
  float most = same_object_iou;
  for (int other = 0; other < std::ssize(others.scores); ++other) {
    if (others.classes[other] != results.classes[index]) continue;
    const float iou = infer::overlap(results.boxes[index], others.boxes[other]);
    if (!(iou > most)) continue;
    most = iou;
    best = other;
  }
  return best;
}

bool mask_holds(const Results& results, const Mask& mask, int x, int y) {
  if (x < mask.x || y < mask.y || x >= mask.x + mask.width || y >= mask.y + mask.height) {
    return false;
  }
  return results.mask_pixels[mask.offset + (y - mask.y) * mask.width + (x - mask.x)] != 0;
}

}  // namespace amble::compiler
