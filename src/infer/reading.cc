#include "infer/reading.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "base/element.h"
#include "base/error.h"
#include "base/shape.h"
#include "base/strings.h"
#include "formats/pixel_scaling.h"
#include "graph/codes.h"
#include "graph/edit.h"
#include "host/preprocess/pixel_units.h"
#include "infer/labels.h"
#include "infer/network.h"
#include "infer/nms/peel_nms.h"
#include "infer/settle.h"
#include "infer/source_graph.h"
#include "infer/trial/photos.h"
#include "infer/trial/scaling.h"

namespace amble::infer {
namespace {

using graph::Graph;
using Constants = std::map<std::string, std::vector<double>>;

namespace fs = std::filesystem;

void peel_if_stated_alike(Reading& reading) {
  std::optional<PeeledNms> peeled =
      peel_nms_as_stated(reading.graph, reading.input_size(), *reading.task);
  if (!peeled) return;
  reading.graph = std::move(peeled->graph);
  reading.task = std::move(peeled->task);
  reading.peeled = true;
}

// Reads the file and applies what the user states. `task` is set if that states or implies one.
Reading read_as_stated(const fs::path& file, const Statement& statement, const Constants& constants,
                       Need need) {
  Reading reading{.read_options = {.shapes = statement.onnx.shapes, .constants = constants}};
  const std::optional<Translation>& translation = statement.translation;
  reading.graph = translation ? translation->graph : read_source_graph(file, reading.read_options);
  if (statement.screen) statement.screen(reading.graph);
  // A user's tail, and whoever asks for the outputs as they are, get the file's own codes.
  const bool as_they_are = need == Need::outputs || !statement.tail.empty() ||
                           (statement.task && statement.task->kind == TaskKind::raw);
  if (!as_they_are && !translation && default_preprocessing(reading.graph)) {
    reading.real_ends = graph::make_ends_real(reading.graph);
  }
  reading.preprocessing = default_preprocessing(reading.graph);
  if (reading.preprocessing) apply_stated(statement.photo, *reading.preprocessing);
  if (!statement.tail.empty()) {
    reading.tail = graph::read_graph(statement.tail,
                                     {.input_size = reading.input_size(), .head = &reading.graph});
    reading.graph = graph::join_graphs(reading.graph, *reading.tail);
  }
  require_usable_ports(reading.graph, file);
  if (need == Need::outputs) return reading;
  reading.task = statement.task || !translation ? statement.task : translation->task;
  if (reading.task && reading.task->head) {
    if (!statement.anchors.empty()) reading.task->head->anchors = statement.anchors;
    decode_head(reading);
  } else if (!reading.task || reading.task->graph_nms) {
    peel(reading);
  } else if (reading.task->kind == TaskKind::detect) {
    peel_if_stated_alike(reading);
  }
  return reading;
}

// The scaling of pixels that the codes of a file's input show, unless the user has stated one.
std::optional<Preprocessing> scaling_by_codes(const Reading& reading, const Statement& statement) {
  if (!reading.real_ends || statement.photo.mean || statement.photo.std) return std::nullopt;
  const std::optional<TensorSpec> codes =
      graph::codes_at_end(reading.graph, reading.graph.inputs[0]);
  if (!codes) return std::nullopt;
  plan::Plan evidence{.preprocessing = reading.preprocessing};
  formats::scale_pixels_to_codes(evidence, *codes);
  // A common converter calibrates every model on ImageNet's scaling, so that range shows nothing.
  if (const std::array<float, 3>& mean = evidence.preprocessing->mean; mean[0] != mean[1]) {
    evidence.unexplained_input_range = formats::range_of_photos(*evidence.preprocessing);
  }
  const bool will_try =
      statement.provisional || (statement.onnx.trial && statement.onnx.photos.count > 0);
  if (!will_try) formats::require_known_scaling(evidence.unexplained_input_range);
  if (evidence.unexplained_input_range) return std::nullopt;
  return evidence.preprocessing;
}

// Some detectors take the photo's size as a further input, and scale their boxes by it.
bool has_size_inputs(const Graph& graph) {
  const auto is_pair = [&](const std::string& name) {
    return element_count(graph.types.at(name).shape) == 2;
  };
  const auto holds_boxes = [&](const std::string& name) {
    const auto type = graph.types.find(name);
    if (type == graph.types.end() || type->second.shape.size() < 2) return false;
    return type->second.shape.back() >= 4 && type->second.shape.back() <= 7;
  };
  return (graph.inputs.size() == 2 || graph.inputs.size() == 3) &&
         std::all_of(graph.inputs.begin() + 1, graph.inputs.end(), is_pair) &&
         std::ranges::any_of(graph.outputs, holds_boxes);
}

// The values that may keep boxes in the network's pixels: its size in either order, or a scale
// of 1.
std::vector<Constants> size_guesses(const Graph& graph, Size size, const Constants& stated) {
  const double width = size.width;
  const double height = size.height;
  std::vector<Constants> guesses = {stated};
  for (auto name = graph.inputs.begin() + 1; name != graph.inputs.end(); ++name) {
    std::vector<std::vector<double>> values = {{width, height}};
    if (width != height) values.push_back({height, width});
    if (is_floating(graph.types.at(*name).type)) values.push_back({1, 1});
    std::vector<Constants> longer;
    for (const Constants& guess : guesses) {
      for (const std::vector<double>& pair : values) longer.emplace_back(guess)[*name] = pair;
    }
    guesses = std::move(longer);
  }
  return guesses;
}

Reading with_size_inputs(const fs::path& file, const Statement& statement, const Reading& open) {
  const std::vector<Constants> guesses =
      size_guesses(open.graph, open.input_size(), statement.onnx.constants);
  const std::vector<std::string> names(open.graph.inputs.begin() + 1, open.graph.inputs.end());
  for (const Constants& guess : guesses) {
    Reading reading = read_as_stated(file, statement, guess, Need::task);
    for (const std::string& name : names) {
      reading.notes.push_back(
          text("took --constant {}={},{}, so that boxes are in the input's pixels", name,
               guess.at(name)[0], guess.at(name)[1]));
    }
    try {
      if (settle(reading, statement) || guesses.size() == 1) return reading;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::bad_task || guesses.size() == 1) throw;
    }
  }
  fail(
      ErrorCode::invalid_argument,
      "nothing feeds input '{}', and these photos do not show which size or scale it takes; fix it "
      "with --constant {}=VALUES, as for a photo of the network's own size",
      join(names, "' or '"), names[0]);
}

Reading read_on_photos(const fs::path& file, const Statement& statement, Need need) {
  const OnnxOptions& onnx = statement.onnx;
  const auto is_size = [](float value) { return std::isfinite(value) && value > 0; };
  if (statement.anchors.size() % 2 != 0 || !std::ranges::all_of(statement.anchors, is_size)) {
    fail(ErrorCode::invalid_argument,
         "--anchors takes a width and a height above 0 for each anchor, as in 10,13,16,30");
  }
  Reading reading = read_as_stated(file, statement, onnx.constants, need);
  if (statement.provisional && reading.preprocessing && has_size_inputs(reading.graph)) {
    const Constants guess = size_guesses(reading.graph, reading.input_size(), onnx.constants)[0];
    reading = read_as_stated(file, statement, guess, need);
  }
  if (need != Need::task) return reading;
  if (const std::optional<Preprocessing> scaling = scaling_by_codes(reading, statement)) {
    Statement completed = statement;
    completed.photo.mean = scaling->mean;
    completed.photo.std = scaling->std;
    reading = read_on_photos(file, completed, need);
    reading.notes.push_back(
        text("took {} from the range of the input's codes", scaling_flags(*reading.preprocessing)));
    return reading;
  }
  const bool lacks_sizes = reading.preprocessing && has_size_inputs(reading.graph) &&
                           onnx.photos.count > 0 && onnx.photos.get(0).tensors.empty();
  if (lacks_sizes) {
    reading = with_size_inputs(file, statement, reading);
  } else {
    settle(reading, statement);
  }
  if (!statement.anchors.empty() && (!reading.tail || !statement.tail.empty())) {
    reading.notes.emplace_back("--anchors is not used, as the model's boxes are decoded already");
  }
  settle_labels(*reading.task, cut_after_layers(reading.graph).tail, statement.labels);
  return reading;
}

std::optional<Reading> head_on_witness_photo(const fs::path& file, Statement statement) {
  statement.onnx.photos = witness_samples();
  try {
    Reading reading = read_on_photos(file, statement, Need::task);
    if (!reading.tail) return std::nullopt;
    reading.notes.insert(reading.notes.begin(),
                         "these photos do not show how the model's boxes are encoded, so the trial "
                         "used Amble's own photo of a person");
    return reading;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::bad_task) throw;
    return std::nullopt;
  }
}

}  // namespace

void apply_stated(const PhotoOptions& stated, Preprocessing& settings) {
  if (stated.color == ColorOrder::grey && settings.color != ColorOrder::grey) {
    fail(ErrorCode::invalid_argument,
         "--color is grey, but the model reads three channels; give rgb or bgr");
  }
  settings.fit = stated.fit.value_or(settings.fit);
  if (settings.color != ColorOrder::grey) settings.color = stated.color.value_or(settings.color);
  const Preprocessing before = settings;
  settings.mean = stated.mean.value_or(settings.mean);
  settings.std = stated.std.value_or(settings.std);
  if (settings != before) host::require_pixel_units(settings.mean, settings.std);
}

void peel(Reading& reading) {
  std::optional<PeeledNms> peeled = peel_nms(reading.graph, reading.input_size());
  if (!peeled) return;
  reading.graph = std::move(peeled->graph);
  reading.peeled = true;
  if (!reading.task) reading.task = std::move(peeled->task);
}

bool runs_on_photos(const Graph& graph) {
  return default_preprocessing(graph) && (graph.inputs.size() == 1 || has_size_inputs(graph));
}

Reading read_model(const fs::path& file, const Statement& statement, Need need) {
  try {
    return read_on_photos(file, statement, need);
  } catch (const Error& error) {
    const bool was_tried =
        need == Need::task && statement.onnx.trial && statement.onnx.photos.count > 0;
    const bool is_stated = statement.task || !statement.tail.empty();
    if (error.code() != ErrorCode::bad_task || !was_tried || is_stated) throw;
    std::optional<Reading> reading = head_on_witness_photo(file, statement);
    if (!reading) throw;
    return std::move(*reading);
  }
}

}  // namespace amble::infer
