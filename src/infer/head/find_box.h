#pragma once

#include <array>
#include <vector>

#include "infer/head/raw_table.h"

// Finds the box among a head's columns without knowing its formula. When two neighbouring cells
// see one object, the object lies further to the left for the cell on the right. So an offset to
// the object falls from one cell to the next, in the direction of the step, and a score does not.
namespace amble::infer {

/// The probability above which a cell counts as firing.
inline constexpr double firing_probability = 0.2;
/// The probability above which it very likely sees a real object.
inline constexpr double sure_probability = 0.5;

struct BoxColumns {
  int first = 0;
  bool sides = false;  ///< Distances to four sides, rather than a centre and a size.
  int bins = 1;        ///< Above 1 for distributions.
  bool y_first = false;

  int count() const { return 4 * bins; }
  bool contains(int column) const { return column >= first && column < first + count(); }
};

/// The box's four raw numbers, with x before y. A distribution gives its mean.
std::array<double, 4> raw_box(const RawTable& table, const BoxColumns& box, const RawRow& row);

/// Whether the bins of a distribution are probabilities already.
bool bins_are_probabilities(const RawTable& table, const BoxColumns& box);

/// How well two columns from `first` on behave as an offset to the object: the mean cosine between
/// their fall and the step between neighbours. It is near 1 if they do, and near 0 if they do not.
double pointing(const RawTable& table, int first, bool y_first,
                const std::vector<Neighbours>& pairs);

/// The same for a whole box.
double pointing(const RawTable& table, const BoxColumns& box, const std::vector<Neighbours>& pairs);

/// Whether so many pairs would hardly reach this mean cosine by chance.
bool is_convincing(double cosine, std::size_t pairs);

struct BoxCandidate {
  BoxColumns box;
  std::vector<Neighbours> pairs;  ///< The firing neighbours under which it points at objects.
  double strength = 0;
};

/// The columns that could be the box, strongest first.
std::vector<BoxCandidate> find_boxes(const RawTable& table);

/// Whether `column` is above all others of the `count` from `first` on in nearly every row, as the
/// background of a softmax is.
bool is_dominant(const RawTable& table, int column, int first, int count);

}  // namespace amble::infer
