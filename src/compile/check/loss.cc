#include "compile/check/loss.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace amble::compiler {
namespace {

// The best rows of each model are looked for among many more of the other's.
constexpr std::size_t rows_compared = 100;
constexpr int rows_decoded = 1000;
constexpr float row_conf = 0.05f;
// A row that is this near to the end of the other model's full list may just have missed it.
constexpr float cut_margin = 0.05f;
// Counts as agreeing, so that one faint row which changes is not a total loss.
constexpr double assumed_evidence = 0.5;
constexpr int detections_decoded = 100;
// In pixels. A shift of a smaller box is measured against this.
constexpr float smallest_side = 4;
// A mask's outline moves more than a box does for the same loss of accuracy.
constexpr double mask_weight = 0.5;
constexpr float plane_conf = 0.5f;
// A class is taken to agree in this share of all pixels, so that a speck is not a total loss.
constexpr double assumed_area = 0.01;

double weight_of(float score) {
  return std::max(std::min(score, 1.0f) - loss_conf, 0.0f);
}

// 1 for the same place, and near the IoU for boxes that differ little. It suits any box, even one
// that an untrained model has turned inside out.
float place_agreement(const Results& a, std::size_t i, const Results& b, std::size_t j) {
  const Box& own = a.boxes[i];
  const Box& other = b.boxes[j];
  const float width = std::max(std::abs(own.x1 - own.x0), smallest_side);
  const float height = std::max(std::abs(own.y1 - own.y0), smallest_side);
  float shift = (std::abs(own.x0 - other.x0) + std::abs(own.x1 - other.x1)) / width +
                (std::abs(own.y0 - other.y0) + std::abs(own.y1 - other.y1)) / height;
  if (!(shift < 1)) return 0;
  if (!a.angles.empty()) shift += std::abs(std::sin(a.angles[i] - b.angles[j])) / 2;
  for (int point = 0; point < a.keypoint_count; ++point) {
    const float* p = &a.keypoints[(i * a.keypoint_count + point) * a.keypoint_size];
    const float* q = &b.keypoints[(j * a.keypoint_count + point) * a.keypoint_size];
    const float visible = a.keypoint_size > 2 ? std::clamp(p[2], 0.0f, 1.0f) : 1;
    shift += visible * std::hypot(p[0] - q[0], p[1] - q[1]) / std::max(width, height) /
             static_cast<float>(a.keypoint_count);
  }
  return shift < 1 ? 1 - shift : 0;
}

// The pixels that only one of the masks holds, of those that either does.
Tally compare_masks(const Results& a, const Mask& own, const Results& b, const Mask& other) {
  const auto area = [](const Results& results, const Mask& mask) {
    const std::uint8_t* first = results.mask_pixels.data() + mask.offset;
    return static_cast<double>(
        std::count(first, first + std::int64_t{mask.width} * mask.height, 1));
  };
  const int left = std::max(own.x, other.x);
  const int width = std::min(own.x + own.width, other.x + other.width) - left;
  const int bottom = std::min(own.y + own.height, other.y + other.height);
  std::int64_t both = 0;
  for (std::int64_t y = std::max(own.y, other.y); y < bottom && width > 0; ++y) {
    const std::uint8_t* p = &a.mask_pixels[own.offset + (y - own.y) * own.width + left - own.x];
    const std::uint8_t* q =
        &b.mask_pixels[other.offset + (y - other.y) * other.width + left - other.x];
    for (int x = 0; x < width; ++x) both += p[x] & q[x];
  }
  const double either = area(a, own) + area(b, other) - static_cast<double>(both);
  return {either - static_cast<double>(both), either};
}

}  // namespace

std::vector<DecodeOptions> options_to_compare(TaskKind task) {
  if (task != TaskKind::detect) return {{.conf = plane_conf}};
  return {{.conf = loss_conf, .max_detections = detections_decoded},
          {.conf = row_conf,
           .iou = 1,
           .multi_label = true,
           .max_detections = rows_decoded,
           .masks = false}};
}

double evidence(const Findings& findings) {
  double sum = 0;
  for (const float score : findings.back().scores) sum += weight_of(score);
  return sum;
}

void LossMeter::add(const Findings& exact, const Findings& rounded) {
  task_ = exact[0].task;
  results_.add(exact[0], rounded[0]);
  switch (task_) {
    case TaskKind::detect:
      add_rows(exact[1], rounded[1]);
      add_rows(rounded[1], exact[1]);
      return add_masks(exact[0], rounded[0]);
    case TaskKind::classify:
      return add_classes(exact[0], rounded[0]);
    case TaskKind::segment:
      return add_regions(exact[0], rounded[0]);
    case TaskKind::raw:
      for (std::size_t i = 0; i < exact[0].tensors.size(); ++i) {
        noise_.add(exact[0].tensors[i], rounded[0].tensors.at(i), any_order_);
      }
  }
}

void LossMeter::add_rows(const Results& own, const Results& other) {
  const bool cut = std::ssize(other.scores) == rows_decoded;
  const std::size_t others = other.scores.size();
  const std::int32_t* classes = other.classes.data();
  for (std::size_t i = 0; i < std::min(own.scores.size(), rows_compared); ++i) {
    const float score = own.scores[i];
    if (score <= loss_conf || (cut && score < other.scores.back() + cut_margin)) break;
    const std::int32_t label = own.classes[i];
    float best = 0;
    for (std::size_t j = 0; j < others; ++j) {
      if (classes[j] != label) continue;
      const float ratio = std::min(score / other.scores[j], other.scores[j] / score);
      if (ratio > best) best = std::max(best, ratio * place_agreement(own, i, other, j));
    }
    scores_.differing += weight_of(score) * (1 - best);
    scores_.total += weight_of(score);
  }
}

void LossMeter::add_masks(const Results& exact, const Results& rounded) {
  for (std::size_t i = 0; i < exact.masks.size(); ++i) {
    const int match = same_object(exact, i, rounded);
    if (match < 0) continue;
    const Tally pixels = compare_masks(exact, exact.masks[i], rounded, rounded.masks.at(match));
    masks_.differing += weight_of(exact.scores[i]) * pixels.share();
    masks_.total += weight_of(exact.scores[i]);
  }
}

void LossMeter::add_classes(const Results& exact, const Results& rounded) {
  if (exact.scores.empty() || rounded.scores.empty()) return;
  // Logits compare as the odds against the best class.
  const bool logits = exact.scores.front() > 1 || exact.scores.back() < 0;
  const auto likelihood = [&](const Results& results, std::int32_t label) -> double {
    const auto place = std::ranges::find(results.classes, label);
    const bool listed = place != results.classes.end();
    const float score = listed ? results.scores[place - results.classes.begin()] : -INFINITY;
    return logits ? std::exp(score - results.scores.front()) : std::max(score, 0.0f);
  };
  for (const auto& [own, other] : {std::pair{&exact, &rounded}, {&rounded, &exact}}) {
    // The last classes of a list may swap with the first that are left out.
    const double last = own->scores.size() > 1 ? likelihood(*other, other->classes.back()) : 0;
    for (const std::int32_t label : own->classes) {
      const double p = likelihood(*own, label);
      scores_.differing += std::max(p - std::max(likelihood(*other, label), last), 0.0);
      scores_.total += p;
    }
  }
}

void LossMeter::add_regions(const Results& exact, const Results& rounded) {
  pixels_ += static_cast<double>(exact.size.width) * exact.size.height;
  for (int plane = 0; plane < std::ssize(exact.masks); ++plane) {
    const Tally pixels = compare_masks(exact, exact.masks[plane], rounded, rounded.masks.at(plane));
    regions_[plane].differing += pixels.differing;
    regions_[plane].total += pixels.total;
  }
  if (!exact.masks.empty()) return;
  std::vector<Tally> by_class(Results::no_class + 1);
  for (std::size_t pixel = 0; pixel < exact.class_map.size(); ++pixel) {
    Tally& own = by_class[exact.class_map[pixel]];
    Tally& other = by_class[rounded.class_map.at(pixel)];
    ++own.total;
    if (&own == &other) continue;
    ++own.differing;
    ++other.differing;
    ++other.total;
  }
  for (int label = 0; label < Results::no_class; ++label) {
    if (by_class[label].total == 0) continue;
    regions_[label].differing += by_class[label].differing;
    regions_[label].total += by_class[label].total;
  }
}

double LossMeter::region_loss(const Tally& region) const {
  return region.differing / (region.total + assumed_area * pixels_);
}

double LossMeter::loss() const {
  if (task_ == TaskKind::raw) return noise_.worst();
  if (task_ == TaskKind::classify) return scores_.share();
  if (task_ == TaskKind::detect) {
    const double rows = scores_.differing / (scores_.total + assumed_evidence);
    return rows + (1 - rows) * mask_weight * masks_.share();
  }
  // Classes that barely appear do not thin out the mean.
  Tally mean;
  for (const auto& [label, region] : regions_) {
    mean.differing += region_loss(region);
    mean.total += region_loss({region.total, region.total});
  }
  return mean.differing / std::max(mean.total, 1.0);
}

std::string LossMeter::describe() const {
  if (task_ == TaskKind::raw) return "that is the relative error of the worst output";
  if (task_ != TaskKind::segment) {
    const std::string counts = results_.describe(task_);
    return counts.empty() ? "neither model has a sure result" : counts;
  }
  if (regions_.empty()) return "neither model has a region";
  const auto worst = std::ranges::max_element(
      regions_, {}, [&](const auto& entry) { return region_loss(entry.second); });
  return text("class {} changes most, in {:.0f} of {:.0f} pixels", worst->first,
              worst->second.differing, worst->second.total);
}

}  // namespace amble::compiler
