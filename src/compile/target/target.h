#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compile/flow.h"
#include "json/json.h"

namespace amble::compiler {

/// One of a target's native layouts, for the tensors that meet `when`.
struct LayoutRule {
  std::vector<std::string> when;
  std::string order;
  std::array<std::int64_t, 4> alignment = {1, 1, 1, 1};  ///< Of n, c, h and w, in elements.
  std::int64_t block = 0;
  std::int64_t plane_alignment = 1;
};

struct QuantizationStyle {
  ElementType type = ElementType::int8;  ///< Of the tensors at the device's boundary.
  bool symmetric = false;
  bool power_of_two = false;
  bool per_channel_weights = true;
  /// A 16-bit type that any activation inside a stage may have.
  std::optional<ElementType> wide_type;
};

/// What a device can run and how it stores tensors. docs/reference/targets.md describes the file.
struct Target {
  std::string name;
  /// The toolchain that the profile was probed against. Empty if it follows documents alone.
  std::string measured;
  std::vector<std::string> unconfirmed;
  std::int64_t opset = std::numeric_limits<int>::max();  ///< The newest that its compiler reads.
  int regions = std::numeric_limits<int>::max();
  QuantizationStyle quantization;
  std::vector<LayoutRule> input_layouts;
  std::vector<LayoutRule> output_layouts;
  /// The host multiply-adds that take as long as moving one byte, and as one call of the device.
  double byte_cost = 4;
  double call_cost = 2e6;
  /// For each operator, its alternatives. One of them must hold in all of its conditions.
  std::map<std::string, std::vector<std::vector<std::string>>, std::less<>> operators;
};

/// The profiles in targets/, by name, as JSON. The build generates this.
const std::map<std::string, std::string_view>& built_in_targets();

/// A built-in target by its name, or else a profile by its path.
Target load_target(const std::string& name_or_path);
Target read_target(const json::Json& json);

/// For each node, why the target cannot run it. Empty where it can.
std::vector<std::string> refusals(const Target& target, const Flow& flow);

/// The first layout of the list that suits the shape, or the dense one.
Layout native_layout(const std::vector<LayoutRule>& rules, ElementType type, const Shape& shape,
                     bool depthwise = false);

/// The same for a value of a device's float graph, whose layout may depend on the layer that writes
/// it.
Layout native_layout(const std::vector<LayoutRule>& rules, ElementType type, const Flow& flow,
                     const std::string& value);

}  // namespace amble::compiler
