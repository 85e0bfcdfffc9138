#include "compile/quantize/quantize.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/element.h"
#include "base/error.h"
#include "base/shape.h"
#include "compile/prepare/implied_clamps.h"
#include "compile/quantize/scales.h"
#include "compile/quantize/wide_rounding.h"
#include "graph/edit.h"

namespace amble::compiler {
namespace {

using graph::Graph;
using graph::Node;

// Leaves half of the int32 accumulator for the products.
constexpr double largest_bias_code = 1 << 30;

int output_axis(const Node& node, const Shape& weights) {
  if (node.is("Conv")) return 0;
  if (node.is("Gemm")) return node.attribute<std::int64_t>("transB", 0) != 0 ? 0 : 1;
  return node.is("ConvTranspose") ? 1 : static_cast<int>(weights.size()) - 1;
}

// A constant being quantized along an axis.
struct Weights {
  Shape shape;
  std::vector<double> values;
  WeightScales scales;

  std::size_t channel_of(std::size_t index, std::size_t stride) const {
    return index / stride % scales.quantization.scales.size();
  }
  std::size_t stride() const {
    return scales.quantization.scales.size() == 1 ? 1
                                                  : dense_strides(shape)[scales.quantization.axis];
  }
};

// Neighbouring pixels are alike, so a kernel's result errs by about the sum of its weights' errors.
// This brings that sum within half a step, by rounding the other way the weights that lie nearest
// to halfway.
void balance_kernels(Weights& weights) {
  const std::size_t taps = dense_strides(weights.shape)[1];
  const std::size_t stride = weights.stride();
  std::vector<double> errors(taps);
  for (std::size_t first = 0; taps > 1 && first < weights.values.size(); first += taps) {
    const double step = weights.scales.quantization.scales[weights.channel_of(first, stride)];
    const std::span<double> kernel(&weights.values[first], taps);
    for (std::size_t tap = 0; tap < taps; ++tap) {
      const double code = std::nearbyint(kernel[tap] / step);
      errors[tap] = code - kernel[tap] / step;
      kernel[tap] = code * step;
    }
    const long excess = std::lround(std::accumulate(errors.begin(), errors.end(), 0.0));
    const double change = excess > 0 ? -1 : 1;
    for (long done = 0; done < std::abs(excess); ++done) {
      const auto worst =
          excess > 0 ? std::ranges::max_element(errors) : std::ranges::min_element(errors);
      *worst += change;
      kernel[worst - errors.begin()] += change * step;
    }
  }
}

class WeightQuantizer {
 public:
  WeightQuantizer(Graph& graph, const Rounding& rounding, const GivenScales& given,
                  const Calibration& calibration, const QuantizationStyle& style)
      : graph_(graph),
        rounding_(rounding),
        given_(given),
        calibration_(calibration),
        style_(style),
        names_(graph) {}

  void run() {
    for (Node node : std::exchange(graph_.nodes, {})) {
      const bool layer =
          graph::is_product(node) && !rounding_.exact_layers.contains(node.outputs[0]);
      const Tensor* weights = layer ? graph_.constant(node.inputs[1]) : nullptr;
      if (weights != nullptr && weights->shape.size() > 1) quantize_layer(node, *weights);
      graph_.nodes.push_back(std::move(node));
    }
  }

 private:
  void quantize_layer(Node& node, const Tensor& tensor) {
    const int axis = output_axis(node, tensor.shape);
    const std::int64_t channels = tensor.shape[axis];
    Weights weights{tensor.shape, to_doubles(tensor)};
    if (!std::ranges::all_of(weights.values, [](double value) { return std::isfinite(value); })) {
      fail(ErrorCode::bad_model, "{} has weights that are not finite; export the model again",
           node.label());
    }
    const auto input = rounding_.scales.find(node.inputs[0]);
    const bool integer_bias = input != rounding_.scales.end();
    std::vector<double> bias = bias_of(node, channels);
    const bool kept = keep_given(node, axis, weights);
    if (!kept) {
      weights.scales = integer_bias ? choose(weights, axis, bias, input->second.step)
                                    : choose(weights, axis, {}, 1);
    }
    const std::vector<double> exact = weights.values;
    const bool adjustable = !kept && node.is("Conv");
    if (adjustable && rounding_.balance_kernels) balance_kernels(weights);
    node.inputs[1] = emit(node.inputs[1], weights);
    if (bias.empty()) return;
    if (adjustable && rounding_.correct_biases) correct_bias(node, exact, weights, bias);
    node.inputs.resize(3);
    if (!integer_bias) {
      node.inputs[2] = names_.fresh(node.outputs[0] + "_bias");
      return graph_.set_constant(node.inputs[2],
                                 make_tensor(ElementType::float32, {channels}, bias));
    }
    Weights offsets{{channels}, bias, {ElementType::int32, weights.scales.quantization}};
    Quantization& product = offsets.scales.quantization;
    for (float& step : product.scales) step *= input->second.step;
    std::ranges::fill(product.zero_points, 0);
    product.axis = 0;
    node.inputs[2] = emit(node.outputs[0] + "_bias", offsets);
  }

  // Empty unless the layer adds one constant to each channel's accumulator, or could.
  std::vector<double> bias_of(const Node& node, std::int64_t channels) const {
    if (!node.has_input(2)) return std::vector<double>(node.is("Conv") ? channels : 0);
    const Tensor* bias = graph_.constant(node.inputs[2]);
    const bool plain = node.attribute("alpha", 1.0f) == 1 && node.attribute("beta", 1.0f) == 1;
    if (bias == nullptr || !plain || bias->shape != Shape{channels}) return {};
    return to_doubles(*bias);
  }

  bool keep_given(const Node& node, int axis, Weights& weights) const {
    const auto found = given_.weights.find(node.inputs[1]);
    if (found == given_.weights.end() || element_size(found->second.type) != 1) return false;
    const Quantization& given = found->second.quantization;
    if (given.scales.size() > 1 && (given.axis != axis || !style_.per_channel_weights)) {
      return false;
    }
    const auto allowed = [&](float step) { return allowed_step(step, style_) == step; };
    if (!std::ranges::all_of(given.scales, allowed)) return false;
    weights.scales = found->second;
    return true;
  }

  WeightScales choose(const Weights& weights, int axis, const std::vector<double>& bias,
                      float input_step) const {
    const std::size_t count = style_.per_channel_weights ? weights.shape[axis] : 1;
    const std::size_t stride = dense_strides(weights.shape)[axis];
    std::vector<double> steps(count);
    for (std::size_t i = 0; i < weights.values.size(); ++i) {
      double& step = steps[i / stride % count];
      step = std::max(step, std::abs(weights.values[i]) / 127);
    }
    for (std::size_t c = 0; c < bias.size(); ++c) {
      steps[c % count] =
          std::max(steps[c % count], std::abs(bias[c]) / input_step / largest_bias_code);
    }
    Quantization quantization{.zero_points = std::vector<std::int32_t>(count), .axis = axis};
    for (const double step : steps) {
      quantization.scales.push_back(allowed_step(static_cast<float>(step), style_));
    }
    return {ElementType::int8, std::move(quantization)};
  }

  // Adds the codes and their DequantizeLinear, and leaves the rounded values in `weights`.
  std::string emit(const std::string& base, Weights& weights) {
    const auto& [type, quantization] = weights.scales;
    const auto [lowest, highest] = code_range(type);
    const std::size_t stride = weights.stride();
    std::vector<double> codes(weights.values.size());
    for (std::size_t i = 0; i < codes.size(); ++i) {
      const std::size_t channel = weights.channel_of(i, stride);
      const double step = quantization.scales[channel];
      const double zero = quantization.zero_points[channel];
      codes[i] = std::clamp(std::nearbyint(weights.values[i] / step) + zero, lowest, highest);
      weights.values[i] = (codes[i] - zero) * step;
    }
    const std::int64_t count = std::ssize(quantization.scales);
    const Shape list = count > 1 ? Shape{count} : Shape{};
    Node node{.op = "DequantizeLinear",
              .inputs = {names_.fresh(base + "_codes"), names_.fresh(base + "_scale"),
                         names_.fresh(base + "_zero_point")},
              .outputs = {names_.fresh(base + "_rounded")}};
    if (count > 1) node.attributes["axis"] = std::int64_t{quantization.axis};
    graph_.set_constant(node.inputs[0], make_tensor(type, weights.shape, codes));
    const std::vector<double> steps(quantization.scales.begin(), quantization.scales.end());
    const std::vector<double> zeros(quantization.zero_points.begin(),
                                    quantization.zero_points.end());
    graph_.set_constant(node.inputs[1], make_tensor(ElementType::float32, list, steps));
    graph_.set_constant(node.inputs[2], make_tensor(type, list, zeros));
    graph_.types[node.outputs[0]] = {ElementType::float32, weights.shape};
    return graph_.nodes.emplace_back(std::move(node)).outputs[0];
  }

  // Each weight's rounding error, times the mean of the channel that it reads, shifts the output.
  void correct_bias(const Node& conv, const std::vector<double>& exact, const Weights& rounded,
                    std::vector<double>& bias) const {
    const auto observed = calibration_.values.find(conv.inputs[0]);
    if (observed == calibration_.values.end()) return;
    const std::vector<double> means = observed->second.channel_means();
    const std::size_t depth = rounded.shape[1];
    const std::size_t filter = exact.size() / bias.size();
    const std::size_t groups = means.size() / depth;
    const std::size_t taps = filter / depth;
    for (std::size_t first = 0; first < exact.size(); first += taps) {
      const std::size_t output = first / filter;
      const double mean = means.at(output * groups / bias.size() * depth + first % filter / taps);
      for (std::size_t i = first; i < first + taps; ++i) {
        bias[output] -= (rounded.values[i] - exact[i]) * mean;
      }
    }
  }

  Graph& graph_;
  const Rounding& rounding_;
  const GivenScales& given_;
  const Calibration& calibration_;
  const QuantizationStyle& style_;
  graph::NameSet names_;
};

}  // namespace

void quantize_graph(Graph& graph, const Rounding& rounding, const GivenScales& given,
                    const Calibration& calibration, const QuantizationStyle& style) {
  // The target's style may have replaced a scale that clamped at 0 by one that does not.
  restore_clamps(graph, given.activations, [&](const Flow& flow, int node) {
    return rounding.scales.at(flow.graph().nodes[node].outputs[0]).zero != 0 ? Clamp::relu
                                                                             : Clamp::none;
  });
  WeightQuantizer(graph, rounding, given, calibration, style).run();
  if (style.wide_type) insert_wide_rounding(graph, rounding.wide_scales, *style.wide_type);
  insert_rounding(graph, rounding.scales);
  graph::remove_unused(graph);
}

}  // namespace amble::compiler
