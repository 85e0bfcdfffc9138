#pragma once

#include <map>
#include <string>
#include <vector>

#include "compile/flow.h"

// Follows the channels that convolutions write, to find where a factor on one of them would arrive.
//
// A factor passes through Relu, pools and movements, and ends in the weights of the next layer. An
// Add ties channels together: they form one class, and must have the same factor.
namespace amble::compiler {

/// The class of each element of a value.
struct ChannelMap {
  Shape shape;               ///< Broadcasts to the value's shape.
  std::vector<int> classes;  ///< Row-major. `no_class` where the factor has to be 1.
};

inline constexpr int no_class = -1;

struct ChannelTrace {
  std::map<std::string, ChannelMap> maps;  ///< A value that has none has no factors.
  /// For each node, the inputs whose factors it passes on or takes into its weights. It needs every
  /// other input with its factors undone.
  std::vector<std::vector<std::size_t>> carried;
  int classes = 0;  ///< Every class is below this.
};

ChannelTrace trace_channels(const Flow& flow);

/// Whether the map has a class for each index of axis 1 of a value of this shape, and no others.
bool is_by_channel(const ChannelMap& map, const Shape& value);

/// Whether the node is a Conv whose channels can be scaled in its weights and bias.
bool starts_channels(const Flow& flow, const graph::Node& node);

}  // namespace amble::compiler
