#include "amble/verify.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "amble/convert.h"
#include "amble/load.h"
#include "base/element.h"
#include "base/shape.h"
#include "base/tensor_spec.h"
#include "compile/check/loss.h"
#include "compile/check/tensor_noise.h"
#include "compile/prepare/prepared_model.h"
#include "compile/quantize/logits.h"
#include "compile/split/parts.h"
#include "formats/amble/package_format.h"
#include "fuse/fuse.h"
#include "graph/edit.h"
#include "graph/onnx_io.h"
#include "verify/compare_results.h"
#include "verify/reference_input.h"
#include "verify/source_reference.h"

namespace amble {
namespace {

using compiler::Flow;
using graph::Graph;
using graph::Node;
using verifier::Chain;
using verifier::Slack;
using verifier::Values;

// cv::resize rounds to whole levels, and the Preprocessor may differ from it by one.
constexpr double level_tolerance = 1.5;
constexpr double split_tolerance = 1e-3;
// The stages compute in float32, where the file rounds each layer to 11 bits.
constexpr double float16_split_tolerance = 2e-2;
// Ties between pixels' classes may go either way.
constexpr double tied_pixel_tolerance = 1e-3;
constexpr float decoder_conf = 0.1f;
constexpr float undecided_score = 0.01f;
// A step or two of a tail that rounds its scores, and its boxes in cells of the coarsest grid.
constexpr float coarse_score = 0.01f;
constexpr float coarse_share_of_side = 0.03f;

// The largest difference, as a share of the largest value. Near ties let a TopK reorder its rows.
double relative_difference(const Tensor& expected, const Tensor& actual, bool any_order) {
  if (expected.shape != actual.shape) return INFINITY;
  std::array<std::vector<double>, 2> both = {to_doubles(expected), to_doubles(actual)};
  for (std::vector<double>& values : both) {
    std::erase_if(values, [](double value) { return !std::isfinite(value); });
    if (any_order) std::ranges::sort(values);
  }
  if (both[0].size() != both[1].size()) return INFINITY;
  double largest = 1e-30;
  double difference = 0;
  for (std::size_t i = 0; i < both[0].size(); ++i) {
    largest = std::max(largest, std::abs(both[0][i]));
    difference = std::max(difference, std::abs(both[0][i] - both[1][i]));
  }
  return difference / largest;
}

// One stage of a package, as it is and with no rounding.
struct StageGraphs {
  Graph quantized;
  std::optional<Graph> in_float;  // Absent where that is the same graph.
};

class Verifier {
 public:
  Verifier(const std::filesystem::path& package, const std::filesystem::path& model,
           const VerifyOptions& options)
      : plan_(formats::read_package(package)),
        source_(compiler::reread_source(model, plan_.files)),
        feeder_(source_),
        tested_(options.decoder ? *options.decoder : load_decoder(package)),
        dense_(load_decoder(package, {.engine = Engine::onnxruntime})) {
    for (const std::string& name : plan_.inputs) require_value(name, plan_.tensor(name).shape);
    std::vector<StageGraphs> stages;
    for (const plan::Stage& stage : plan_.stages) {
      if (stage.file.empty()) continue;
      if (stage.kind == plan::StageKind::device && stage.format != "onnx") {
        fail(ErrorCode::unsupported,
             "'{}' holds a vendor's program, which cannot be compared layer by layer; test it with "
             "--device alone, or with `amble eval`",
             package.string());
      }
      stages.push_back(stage_graphs(graph::parse_graph(plan_.files.at(stage.file), stage.file),
                                    stage.kind == plan::StageKind::device));
    }
    plan_.files.clear();
    compiler::naming_model(source_, [&] { open_sessions(std::move(stages)); });
    floats_ = fuse::make_decoder(tail_, compiler::dense_specs(tail_, tail_.inputs), tested_.task(),
                                 source_.input_size(), Engine::automatic);
  }

  void add(const Sample& sample) {
    for (const std::vector<Tensor>& call : feeder_.calls(sample)) {
      Values inputs;
      for (std::size_t i = 0; i < call.size(); ++i) inputs[source_.graph.inputs[i]] = call[i];
      const Values expected = compiler::naming_model(source_, [&] { return run_source(inputs); });
      const Values fed = preamble_.run(inputs);
      if (sample.image.format != PixelFormat::unstated) check_preprocessing(sample.image, inputs);
      const Values exact = in_float_.run(fed);
      const Values rounded = quantized_.run(fed);
      compare_outputs(expected, exact);
      for (auto& [name, noise] : noise_) {
        noise.add(exact.at(name), rounded.at(name), logits_.contains(name));
      }
      check_quantization(exact, rounded);
      check_decoder(rounded);
    }
  }

  Verification finish(double quantization_tolerance) const {
    Verification result;
    if (levels_) {
      result.checks.push_back(
          {"preprocessing", "pixel levels, at most", *levels_, level_tolerance});
    }
    result.checks.push_back(
        {"split", "of an output's largest value, at most", split_,
         reference_->has_float16() ? float16_split_tolerance : split_tolerance});
    for (const auto& [name, noise] : noise_) {
      result.tensors.push_back({name, noise.signal_to_noise()});
    }
    std::ranges::sort(result.tensors, {}, &TensorNoise::signal_to_noise);
    result.checks.push_back(quantization_check(quantization_tolerance));
    result.checks.push_back({"decoder",
                             text("as a share: {:.0f} of {:.0f} results differ from ONNX Runtime's",
                                  differences_.differing, differences_.total),
                             differences_.share(),
                             tested_.task().kind == TaskKind::segment ? tied_pixel_tolerance : 0});
    return result;
  }

 private:
  Check quantization_check(double tolerance) const {
    if (const verifier::Tally results = lost_.tally(); results.total > 0) {
      return {"quantization", "as a share: " + lost_.describe(tested_.task().kind), results.share(),
              tolerance};
    }
    if (changed_pixels_.total > 0) {
      return {"quantization",
              text("as a share: {:.0f} of {:.0f} pixels change class", changed_pixels_.differing,
                   changed_pixels_.total),
              changed_pixels_.share(), tolerance};
    }
    return {"quantization", "relative RMS error of the worst output, by channel",
            output_noise_.worst(), tolerance};
  }

  void require_value(const std::string& name, const Shape& shape) const {
    const auto found = source_.graph.types.find(name);
    if (found != source_.graph.types.end() && found->second.shape == shape) return;
    fail(ErrorCode::invalid_argument,
         "the model has no tensor '{}' of shape {}; give the model that the package was compiled "
         "from",
         name, shape_text(shape));
  }

  // The model's name for a value of the package.
  std::string model_name(const std::string& name) const {
    const bool passing =
        !source_.graph.types.contains(name) && name.ends_with(compiler::passing_suffix);
    return passing ? name.substr(0, name.size() - std::string_view(compiler::passing_suffix).size())
                   : name;
  }

  // The float layers behind a device's graph, under the package's names and with no gates.
  Graph float_twin(const Graph& graph) {
    std::map<std::string, std::string> names;
    const auto in_model = [&](const std::vector<std::string>& values) {
      std::vector<std::string> found;
      for (const std::string& name : values) {
        const auto is_added = [&](const host::GateHint& hint) {
          return hint.added && hint.maxima == name;
        };
        if (std::ranges::any_of(plan_.gate_hints, is_added)) continue;
        require_value(found.emplace_back(model_name(name)), graph.types.at(name).shape);
        names[found.back()] = name;
      }
      return found;
    };
    const std::vector<std::string> outputs = in_model(graph.outputs);
    Graph twin = graph::cut_graph(source_.graph, in_model(graph.inputs), outputs);
    for (const std::string& name : compiler::find_logits(Flow(source_.graph), outputs)) {
      logits_.insert(names.at(name));
    }
    graph::rename_values(twin, names);
    return twin;
  }

  StageGraphs stage_graphs(Graph graph, bool on_device) {
    if (on_device) {
      Graph twin = float_twin(graph);
      compiler::expose_rounded_tensors(twin, graph);
      for (const std::string& name : twin.outputs) noise_[name] = {};
      return {std::move(graph), std::move(twin)};
    }
    tail_ = graph;
    if (std::ranges::none_of(graph.nodes, graph::is_rounding)) return {std::move(graph)};
    Graph twin = graph;
    compiler::take_scales(twin);
    return {std::move(graph), std::move(twin)};
  }

  // A session copies its weights, and takes several times their size while it loads. So each graph
  // gives up its own as it is loaded, and the file is read for the reference only after that.
  void open_sessions(std::vector<StageGraphs> stages) {
    verifier::FileBoundary boundary = verifier::find_file_boundary(source_);
    preamble_.add(graph::cut_graph(source_.graph, source_.graph.inputs, plan_.inputs));
    if (std::ranges::count(source_.original.nodes, "QuantizeLinear", &Node::op) > 0) {
      rounding_model_.emplace();
      rounding_model_->as_read.add(source_.original, {.optimize = false});
      rounding_model_->as_split.add(source_.given.activations.empty() ? source_.original
                                                                      : source_.graph);
    }
    source_.original.constants.clear();
    source_.graph.constants.clear();
    for (StageGraphs& stage : stages) {
      if (stage.in_float) in_float_.add(std::move(*stage.in_float));
      quantized_.add(std::move(stage.quantized));
      if (!stage.in_float) in_float_.share_last(quantized_);
    }
    reference_.emplace(source_, std::move(boundary));
  }

  // The outputs that the stages should give in float.
  Values run_source(const Values& inputs) {
    Values expected = reference_->run(inputs);
    if (!rounding_model_) return expected;
    compare_outputs(expected, rounding_model_->as_read.run(inputs));
    return rounding_model_->as_split.run(inputs);
  }

  void check_preprocessing(const Image& image, Values inputs) {
    const TensorSpec spec = checked(plan_.tensor(plan_.inputs[0]));
    const auto expected = [&](double brighter) {
      Tensor& photo = inputs.at(source_.graph.inputs[0]);
      const std::vector<double> frame =
          verifier::reference_input(image, *source_.preprocessing, brighter);
      std::vector<double> batch;
      for (int i = 0; i < photo.shape[0]; ++i) {
        batch.insert(batch.end(), frame.begin(), frame.end());
      }
      photo = make_tensor(photo.type, photo.shape, batch);
      return to_doubles(preamble_.run(inputs).at(spec.name));
    };
    const std::vector<double> darker = expected(-1);
    const std::vector<double> brighter = expected(1);
    const std::vector<double> wanted = expected(0);
    Preprocessor preprocessor(plan_.preprocessing.value_or(*source_.preprocessing), spec);
    std::vector<std::byte> buffer(buffer_size(spec));
    for (int i = 0; i < spec.shape[0]; ++i) preprocessor.run(image, buffer, i);
    std::vector<float> actual(wanted.size());
    unpack(spec, buffer, actual);
    // Rounding to the input's scale counts as quantization.
    const double step = spec.quantization.scales.empty() ? 0 : spec.quantization.scales[0];
    levels_ = levels_.value_or(0);
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const double level =
          std::max({std::abs(brighter[i] - wanted[i]), std::abs(darker[i] - wanted[i]), 1e-9});
      levels_ = std::max(*levels_, (std::abs(actual[i] - wanted[i]) - step / 2) / level);
    }
  }

  void compare_outputs(const Values& expected, const Values& actual) {
    const bool ranks = std::ranges::count(source_.graph.nodes, "TopK", &Node::op) > 0;
    for (const std::string& name : source_.graph.outputs) {
      const auto found = actual.find(name);
      const bool absent = found == actual.end();
      split_ = std::max(
          split_, absent ? INFINITY : relative_difference(expected.at(name), found->second, ranks));
    }
  }

  // The output that a segment task reads its scores from.
  const Tensor* class_scores(const Values& values) const {
    const std::string& selector = tested_.task().scores;
    const auto found =
        values.find(selector.empty() ? tail_.outputs[0] : selector.substr(0, selector.find('[')));
    return found == values.end() ? nullptr : &found->second;
  }

  void check_quantization(const Values& exact, const Values& rounded) {
    const Results before = decode(*floats_, exact, compiler::loss_conf);
    const Results after = decode(*floats_, rounded, compiler::loss_conf);
    lost_.add(before, after);
    for (const std::string& name : tail_.outputs) {
      if (lost_.tally().total > 0 || !before.class_map.empty()) break;
      output_noise_.add(exact.at(name), rounded.at(name), compiler::selects_by_value(tail_));
    }
    verifier::count_changed_pixels(before, after, class_scores(exact), undecided_score,
                                   changed_pixels_);
  }

  void check_decoder(const Values& values) {
    // Where the tail itself rounds, a value at the edge of a step may go either way.
    const bool rounds = std::ranges::count(tail_.nodes, "QuantizeLinear", &Node::op) > 0;
    const Size size = source_.input_size();
    const float side = static_cast<float>(std::max(size.width, size.height));
    const Slack slack =
        rounds ? Slack{coarse_score, coarse_score, coarse_share_of_side * side} : Slack{};
    const Results dense = decode(dense_, values, decoder_conf);
    const Results tested = decode(tested_, values, decoder_conf);
    verifier::count_differences(dense, tested, decoder_conf, slack, differences_);
    verifier::count_changed_pixels(dense, tested, class_scores(values), slack.confidence,
                                   differences_);
  }

  static Results decode(Decoder& decoder, const Values& values, float conf) {
    const BufferMap map = map_buffers(decoder.tensors());
    std::vector<std::vector<std::byte>> buffers;
    buffers.reserve(map.sizes.size());
    for (const std::int64_t size : map.sizes) buffers.emplace_back(size);
    for (std::size_t i = 0; i < decoder.tensors().size(); ++i) {
      const TensorSpec& spec = decoder.tensors()[i];
      const auto found = values.find(spec.name);
      if (found == values.end()) {
        fail(ErrorCode::invalid_argument,
             "the decoder reads '{}', which the package does not compute", spec.name);
      }
      std::vector<std::byte>& buffer = buffers[map.buffer_of_tensor[i]];
      if (found->second.type == ElementType::float32) {
        pack(spec, elements<float>(found->second), buffer);
      } else {
        buffer = found->second.bytes;
      }
    }
    Results results;
    decoder.decode(std::vector<Bytes>(buffers.begin(), buffers.end()), results, {.conf = conf});
    return results;
  }

  // Float stages cannot reproduce the rounding of a model that is quantized already. So its file is
  // compared with the graph as Amble read it, and the stages with that graph without its rounding.
  struct RoundingModel {
    Chain as_read;
    Chain as_split;
  };

  plan::Plan plan_;
  compiler::SourceModel source_;
  compiler::Feeder feeder_;
  Decoder tested_;
  Decoder dense_;
  Graph tail_;
  std::optional<Decoder> floats_;
  std::optional<verifier::SourceReference> reference_;
  std::optional<RoundingModel> rounding_model_;
  Chain preamble_;
  Chain in_float_;
  Chain quantized_;
  std::set<std::string> logits_;

  std::optional<double> levels_;
  double split_ = 0;
  std::map<std::string, compiler::NoiseSum> noise_;
  compiler::LostResults lost_;
  verifier::Tally changed_pixels_;
  compiler::OutputNoise output_noise_;
  verifier::Tally differences_;
};

}  // namespace

Verification verify(const std::filesystem::path& package, const std::filesystem::path& model,
                    const Samples& samples, const VerifyOptions& options) {
  if (samples.count <= 0) fail(ErrorCode::invalid_argument, "verify needs at least one sample");
  Verifier verifier(package, model, options);
  for (int index = 0; index < samples.count; ++index) {
    verifier.add(samples.get(index));
    compiler::report_progress(samples, index + 1);
  }
  return verifier.finish(options.quantization_tolerance);
}

}  // namespace amble
