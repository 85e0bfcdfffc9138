#include "compile/witness/make_witness.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <set>

#include "amble/convert.h"
#include "base/element.h"
#include "base/error.h"
#include "base/shape.h"
#include "compile/witness/softmax_samples.h"
#include "graph/onnx_io.h"
#include "infer/trial/witness_photo.h"
#include "ort_devices/graph_device.h"
#include "plan/witness.h"
#include "runtime/host_stage.h"

namespace amble::compiler {
namespace {

using host::TensorSamples;

constexpr std::int64_t samples_in_all = 4096;
constexpr std::int64_t fewest_samples = 256;
constexpr std::int64_t most_samples = 1024;

// After a TopK, say, the least difference in rounding changes which element lies where.
bool computes_indices(const graph::Graph& graph) {
  return std::ranges::any_of(graph.nodes, [&](const graph::Node& node) {
    return std::ranges::any_of(node.outputs, [&](const std::string& value) {
      const auto known = graph.types.find(value);
      return known != graph.types.end() && known->second.type == ElementType::int64;
    });
  });
}

// The stages up to the last device stage whose outputs another device should reproduce.
std::span<const plan::Stage> witnessed_stages(const plan::Plan& plan) {
  std::size_t end = 0;
  for (std::size_t i = 0; i < plan.stages.size() && &plan.stages[i] != plan.tail(); ++i) {
    const plan::Stage& stage = plan.stages[i];
    if (stage.kind == plan::StageKind::device) end = i + 1;
    if (stage.kind == plan::StageKind::graph && end > 0 &&
        computes_indices(graph::parse_graph(plan.files.at(stage.file), stage.file))) {
      break;
    }
  }
  return std::span(plan.stages).first(end);
}

runtime::HeldTensors inputs_in_form(const plan::Plan& plan, const plan::Witness& witness,
                                    const host::PhotoForm& form) {
  Image image = witness.image();
  Preprocessing settings = witness.preprocessing;
  if (form.swapped && settings.color != ColorOrder::grey) image.format = PixelFormat::bgr;
  std::vector<std::uint8_t> pixels = witness.photo;
  if (form.clipped) {
    const auto black = static_cast<std::uint8_t>(255 - 255 / form.contrast);
    for (std::uint8_t& level : pixels) level = std::max(level, black);
  }
  image.planes[0] = pixels.data();
  for (float& mean : settings.mean) mean = 255 + (mean - 255) / form.contrast;
  for (float& deviation : settings.std) deviation /= form.contrast;
  return runtime::inputs_for_photo(plan, image, settings);
}

std::vector<float> real_values(const runtime::HeldTensor& tensor) {
  std::vector<float> values(element_count(tensor.spec.shape));
  unpack(tensor.spec, tensor.bytes, values);
  return values;
}

// An eighth of the samples are the highest values. Objects are rare, so in scores that a device has
// quantized, elements chosen at random would nearly all have the lowest code.
std::vector<std::int64_t> choose_indices(const std::vector<float>& values, std::int64_t count) {
  std::vector<std::int64_t> all(values.size());
  std::iota(all.begin(), all.end(), 0);
  if (std::ssize(all) <= count) return all;
  const auto highest = all.begin() + count / 8;
  std::ranges::partial_sort(all, highest, {}, [&](std::int64_t index) {
    return std::pair(std::isnan(values[index]) ? 0 : -values[index], index);
  });
  std::set<std::int64_t> chosen(all.begin(), highest);
  std::mt19937_64 random(values.size());  // The standard fixes its numbers.
  while (std::ssize(chosen) < count) {
    chosen.insert(static_cast<std::int64_t>(random() % all.size()));
  }
  return {chosen.begin(), chosen.end()};
}

std::vector<TensorSamples> choose_samples(std::span<const plan::Stage> stages,
                                          const runtime::HeldTensors& held) {
  std::vector<TensorSamples> tensors;
  for (const plan::Stage& stage : stages) {
    if (stage.kind != plan::StageKind::device) continue;
    const std::int64_t count =
        std::clamp(samples_in_all / std::ssize(stage.outputs), fewest_samples, most_samples);
    for (const std::string& name : stage.outputs) {
      const runtime::HeldTensor& output = held.at(name);
      if (output.spec.type > ElementType::float32 || output.bytes.empty()) continue;
      tensors.push_back({name, output.spec.shape, choose_indices(real_values(output), count)});
    }
  }
  return tensors;
}

bool are_finite(const std::vector<float>& values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

// A wrong form of the photo may make the network overflow. It then gets the right form's samples,
// so that it is never preferred.
void keep_finite(std::vector<TensorSamples>& tensors) {
  std::erase_if(tensors, [](const TensorSamples& s) { return !are_finite(s.values[0]); });
  for (TensorSamples& samples : tensors) {
    for (std::vector<float>& form : samples.values) {
      if (!are_finite(form)) form = samples.values[0];
    }
    if (!std::ranges::all_of(samples.after_softmax, are_finite)) samples.after_softmax.clear();
  }
}

plan::Witness make_witness(const plan::Plan& plan, const Preprocessing& settings,
                           std::string_view device) {
  const std::string_view photo = infer::witness_photo();
  plan::Witness witness = {.photo_size = {infer::witness_photo_side, infer::witness_photo_side},
                           .photo = {photo.begin(), photo.end()},
                           .preprocessing = settings};
  witness.preprocessing.fit = Fit::stretch;  // Bars would show nothing.
  const std::span<const plan::Stage> stages = witnessed_stages(plan);
  const std::shared_ptr<Device> runner =
      device.empty() ? std::make_shared<ort_devices::GraphDevice>("host") : open_device(device);
  std::vector<std::shared_ptr<LoadedProgram>> programs;
  for (const plan::Stage& stage : stages) {
    programs.push_back(runtime::load_on_host(plan, stage, runner.get()));
  }
  std::optional<SoftmaxSampler> softmax;
  for (const host::PhotoForm& form : host::photo_forms) {
    runtime::HeldTensors held = inputs_in_form(plan, witness, form);
    for (const auto& program : programs) runtime::run_stage(program, held);
    if (&form == host::photo_forms.data()) {
      witness.tensors = choose_samples(stages, held);
      if (const plan::Stage* tail = plan.tail()) {
        softmax.emplace(graph::parse_graph(plan.files.at(tail->file), tail->file), witness.tensors);
      }
    }
    for (TensorSamples& samples : witness.tensors) {
      const std::vector<float> all = real_values(held.at(samples.name));
      std::vector<float>& values = samples.values.emplace_back();
      for (const std::int64_t index : samples.indices) values.push_back(all[index]);
    }
    if (softmax) softmax->add_form(held, witness.tensors);
  }
  keep_finite(witness.tensors);
  return witness;
}

}  // namespace

void add_witness(plan::Plan& plan, std::string_view device) {
  if (!plan.preprocessing || witnessed_stages(plan).empty()) return;
  try {
    plan::store_witness(plan, make_witness(plan, *plan.preprocessing, device));
  } catch (const Error& error) {
    warn("the package gets no witness to test devices by, as its core cannot be run here: {}",
         error.what());
  }
}

}  // namespace amble::compiler
