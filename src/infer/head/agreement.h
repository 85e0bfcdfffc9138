#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include "infer/head/find_roles.h"

// Measures how well the boxes that a formula gives for one object agree with each other.
namespace amble::infer {

/// A firing row's box, in the pixels of its view.
struct TrialBox {
  double x = 0;  ///< The centre.
  double y = 0;
  double width = 0;
  double height = 0;
};

/// Each test compares two rows that fire for one class at one place of one photo.
enum Test : std::size_t {
  /// Neighbouring cells: the distance between their centres, in cells. It tests the offsets' scale.
  neighbours_test,
  /// A photo and its mirror image: the bias of the centres, in cells. A formula that is off by half
  /// a cell moves both to the right, so that they end up a whole cell apart.
  mirror_test,
  /// One grid and anchor at two zooms: the logarithm of the ratio of sizes. It tests the curve.
  /// Sizes that ignore the zoom have an error of 0.36.
  zoom_test,
  /// Different grids or anchors: the same ratio. It tests the unit.
  unit_test,
  test_count,
};

/// The median error in each test. It is 0 for a test with too few pairs to say anything.
using Errors = std::array<double, test_count>;

class Agreement {
 public:
  /// Borrows the table.
  Agreement(const RawTable& table, std::vector<Firing> firing, Size input_size);

  const std::vector<Firing>& firing() const { return firing_; }
  std::vector<Neighbours> neighbours() const;
  /// For each photo that has any, its pairs of neighbours, of which only a sure one counts fully.
  const std::map<int, double>& evidence() const { return evidence_; }
  bool can_run(Test test) const { return pairs_[test].size() >= 3; }

  /// These take a box for each firing row.
  Errors errors(const std::vector<TrialBox>& boxes) const;
  /// Whether most boxes are larger than their cell and lie mainly in the picture.
  bool is_sensible(const std::vector<TrialBox>& boxes) const;
  /// Whether two formulas differ too little for the choice between them to matter.
  bool are_alike(const std::vector<TrialBox>& a, const std::vector<TrialBox>& b) const;

 private:
  using Pair = std::pair<std::size_t, std::size_t>;

  void add_pair(std::size_t a, std::size_t b);
  double score_of(const Pair& pair) const;
  double zoom_between(const Pair& pair) const;
  TrialBox in_photo(std::size_t index, const TrialBox& box) const;
  TrialBox cell_in_photo(std::size_t index) const;
  double error(Test test, const Pair& pair, const std::vector<TrialBox>& boxes) const;

  const RawTable& table_;
  std::vector<Firing> firing_;
  Size input_size_;
  std::vector<TrialBox> cells_;  // For each firing row, its cell in the photo.
  std::array<std::vector<Pair>, test_count> pairs_;
  std::map<int, double> evidence_;
};

}  // namespace amble::infer
