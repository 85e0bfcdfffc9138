#include "infer/trial/confirmation.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "infer/trial/trial.h"

namespace amble::infer {
namespace {

// What two scores for one thing add to the evidence: much if both are high, and less than nothing
// if only one is.
double agreement(double a, double b) {
  const double lower = std::min(a, b);
  return lower * lower - (a - b) * (a - b) / 2;
}

// Half of the evidence: that of the detections of `a`.
double confirmed_detections(const Results& a, const Results& b) {
  double total = 0;
  for (std::size_t i = 0; i < a.scores.size() && a.scores[i] > usual_conf; ++i) {
    float other = 0;
    for (std::size_t k = 0; k < b.scores.size() && other == 0; ++k) {
      if (a.classes[i] == b.classes[k] && overlap(a.boxes[i], b.boxes[k]) > 0.5f) {
        other = b.scores[k];
      }
    }
    const double lower = std::min(a.scores[i], other);
    total += (lower * lower - (a.scores[i] - lower) * (a.scores[i] - lower)) / 2;
  }
  return total;
}

std::map<int, double> class_probabilities(const Results& results) {
  std::map<int, double> probabilities;
  if (results.scores.empty()) return probabilities;
  const bool logits = results.scores.front() > 1.01f || results.scores.back() < 0;
  double sum = 0;
  for (std::size_t i = 0; i < results.scores.size(); ++i) {
    const double score = results.scores[i];
    sum += probabilities[results.classes[i]] = logits ? std::exp(score - results.scores[0]) : score;
  }
  for (auto& [label, probability] : probabilities) probability /= logits ? sum : 1;
  return probabilities;
}

double confirmed_classes(const Results& a, const Results& b) {
  std::map<int, double> others = class_probabilities(b);
  double total = 0;
  for (const auto& [label, probability] : class_probabilities(a)) {
    total += agreement(probability, others[label]);
  }
  return total;
}

// The commonest class counts as the background, so that one class everywhere is no evidence.
double confirmed_pixels(const Results& a, const Results& b) {
  if (a.class_map.empty() || a.class_map.size() != b.class_map.size()) return 0;
  std::vector<int> areas(Results::no_class + 1);
  for (const std::uint16_t label : a.class_map) ++areas[label];
  const auto background = std::ranges::max_element(areas) - areas.begin();
  double total = 0;
  for (std::size_t i = 0; i < a.class_map.size(); ++i) {
    if (a.class_map[i] != b.class_map[i]) {
      total -= 0.5;
    } else if (a.class_map[i] != background) {
      total += 1;
    }
  }
  // A tenth of the picture counts as much as one object.
  return 10 * total / static_cast<double>(a.class_map.size());
}

}  // namespace

double confirmed(const Results& a, const Results& b) {
  if (a.task == TaskKind::classify) return confirmed_classes(a, b);
  if (a.task == TaskKind::segment) return confirmed_pixels(a, b);
  return confirmed_detections(a, b) + confirmed_detections(b, a);
}

}  // namespace amble::infer
