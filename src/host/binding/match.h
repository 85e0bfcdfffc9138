#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "host/binding/activations.h"
#include "host/binding/named_shape.h"
#include "host/binding/physical_shape.h"

// The one rule for which of a device's tensors is which of a graph's.
namespace amble::host {

/// Where a wanted tensor was seen to lie, when a device ran a witness.
struct Witnessed {
  int tensor = 0;  ///< A place among the offered tensors.
  /// That tensor under the wanted shape. Absent if its values fit several axis orders.
  std::optional<TensorSpec> view;
};

/// What is known about the offered tensors beyond their descriptions.
struct Clues {
  /// The user's choices: by the name of an offered tensor, the wanted one that it holds.
  std::map<std::string, std::string> chosen;
  /// False if Amble made up the offered names, so that a match of names would be chance.
  bool names = true;
  /// True if tensors of one shape are known to be offered in the order in which they are wanted.
  bool order = false;
  /// True if a tensor may be any reshape of the wanted one, although nothing names it.
  bool reshapes = false;
  /// The order that the offered shapes usually have. They then hold no padding, and if it is
  /// `logical`, no other order is tried. Without it, they may be any shapes that runtimes report.
  std::optional<AxisOrder> axes;
  /// The wanted tensors that are scores, before or after their activation.
  std::set<std::string> scores;
  /// What each offered tensor holds, or empty to judge by the range of its codes.
  std::vector<Content> contents;
  /// By the name of a wanted tensor. This overrules names and shapes.
  std::map<std::string, Witnessed> witnessed;
};

struct Match {
  int tensor = 0;  ///< A place among the offered tensors.
  /// Absent if the tensor holds the wanted elements in order, under another shape, or if its
  /// view was witnessed.
  std::optional<AxisOrder> axes;
};

/// Finds the offered tensor that holds each wanted one: by a witness, else by the user's choice,
/// else by name, else by shape, and among equal shapes by the range of the values or by
/// `clues.order`. Offered tensors that are left over are ignored. A shape that fits in several axis
/// orders, such as 1x80x80x80, is read as the other tensors are.
///
/// It never guesses. A tie or a contradiction is an Error that shows the choices.
AMBLE_INTERNAL std::vector<Match> match_tensors(const std::vector<NamedShape>& wanted,
                                                const std::vector<TensorSpec>& offered,
                                                const Clues& clues = {});

}  // namespace amble::host
