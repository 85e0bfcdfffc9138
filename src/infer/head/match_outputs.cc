#include "infer/head/match_outputs.h"

#include <algorithm>
#include <functional>
#include <set>
#include <string>

#include "base/error.h"
#include "base/shape.h"
#include "base/strings.h"

namespace amble::infer {
namespace {

// One way to read one output: as one kind of columns, on one grid or on all of them.
struct Option {
  int kind = 0;
  RowAxis axis;
  PartsByGrid parts;
};

std::string output_text(const TensorSpec& output) {
  return text("'{}' {}", printable(output.name), shape_text(output.shape));
}

std::string outputs_text(const std::vector<TensorSpec>& outputs) {
  std::vector<std::string> texts;
  texts.reserve(outputs.size());
  for (const TensorSpec& output : outputs) texts.push_back(output_text(output));
  return join(texts);
}

bool holds(const Columns& columns, const Grid& grid, const GridPart& part) {
  const std::int64_t width = column_count(columns);
  if (describes_whole_cell(columns)) {
    return part.rows_per_cell == 1 && part.values_per_cell() == width;
  }
  // The boxes of a cell may share their classes, but nothing else.
  const bool sharable = std::ranges::all_of(columns, [](const ColumnRun& run) {
    return run.role == Role::scores || run.role == Role::background || run.role == Role::unused;
  });
  return part.values_per_cell() == width * grid.boxes ||
         (sharable && part.rows_per_cell == 1 && part.values_per_cell() == width);
}

std::vector<Option> options_of(int output, const TensorSpec& spec, const Head& stated,
                               const CheckedHead& head) {
  std::vector<Option> options;
  for (const RowAxis& axis : row_axes(spec.shape)) {
    const GridPart whole{
        .output = output, .axis = axis, .order = stated.rows.value_or(HeadRows::by_cell)};
    for (const PartsByGrid& parts : cut_into_grids(whole, head.grids)) {
      for (int kind = 0; kind < std::ssize(head.kinds); ++kind) {
        const bool allowed = stated.outputs.empty() || stated.outputs[kind].empty() ||
                             std::ranges::count(stated.outputs[kind], spec.name) > 0;
        const auto fits = [&](const auto& entry) {
          return holds(head.kinds[kind], head.grids[entry.first], entry.second);
        };
        if (allowed && std::ranges::all_of(parts, fits)) options.push_back({kind, axis, parts});
      }
    }
  }
  // In 1x64x8x8 the two axes of 8 are the grid, although the 64 could count its cells too.
  const auto is_plane = [](const Option& option) { return option.axis.is_plane(); };
  if (std::ranges::any_of(options, is_plane)) std::erase_if(options, std::not_fn(is_plane));
  return options;
}

std::set<bool> axis_orders(const std::vector<Option>& options) {
  std::set<bool> orders;
  for (const Option& option : options) {
    if (const std::optional<bool> last = option.axis.channels_last()) orders.insert(*last);
  }
  return orders;
}

// The stated order, or else the one that all outputs with a clear order have.
std::optional<bool> common_axis_order(const Head& stated,
                                      const std::vector<std::vector<Option>>& options) {
  if (stated.channels_last) return stated.channels_last;
  std::set<bool> clear;
  for (const std::vector<Option>& of_output : options) {
    const std::set<bool> orders = axis_orders(of_output);
    if (orders.size() == 1) clear.insert(*orders.begin());
  }
  return clear.size() == 1 ? std::optional(*clear.begin()) : std::nullopt;
}

[[noreturn]] void fail_axis_order(const TensorSpec& output) {
  fail(
      ErrorCode::bad_task,
      R"(output {} fits the head with its channels first or last; set "channels_last" in the head)",
      output_text(output));
}

GridPart only_part(int kind, int g, const std::vector<std::vector<Option>>& options,
                   const CheckedHead& head, const std::vector<TensorSpec>& outputs) {
  std::vector<GridPart> parts;
  std::vector<TensorSpec> holders;
  bool has_other_use = false;
  for (std::size_t output = 0; output < outputs.size(); ++output) {
    for (const Option& option : options[output]) {
      if (option.kind != kind || !option.parts.contains(g)) continue;
      parts.push_back(option.parts.at(g));
      holders.push_back(outputs[output]);
      has_other_use = has_other_use || options[output].size() > 1;
    }
  }
  const Grid& grid = head.grids[g];
  const std::string wanted =
      text("'{}' on the grid of stride {} ({} cells high, {} wide, {} to a cell)",
           columns_text(head.kinds[kind]), grid.stride, grid.height, grid.width,
           grid.boxes == 1 ? "one box" : text("{} boxes", grid.boxes));
  if (parts.empty()) {
    fail(ErrorCode::bad_task,
         "no output holds the head's {}; check its columns, strides and boxes_per_cell against the "
         "outputs: {}",
         wanted, outputs_text(outputs));
  }
  if (parts.size() > 1 || has_other_use) {
    fail(ErrorCode::bad_task,
         R"(shapes do not tell whether {} holds the head's {}; list the names of the outputs for )"
         R"(each entry of "columns" in "outputs")",
         outputs_text(holders), wanted);
  }
  return parts[0];
}

PrototypeOutput find_prototypes(int count, std::optional<bool> channels_last,
                                const std::vector<std::vector<Option>>& options,
                                const std::vector<TensorSpec>& outputs) {
  std::vector<PrototypeOutput> found;
  for (int output = 0; output < std::ssize(outputs); ++output) {
    const Shape& shape = outputs[output].shape;
    if (!options[output].empty() || shape.size() != 4) continue;
    const bool first = shape[1] == count;
    const bool last = shape[3] == count;
    if (first && last && !channels_last) fail_axis_order(outputs[output]);
    if (first || last) found.push_back({output, first && last ? *channels_last : last});
  }
  if (found.size() != 1) {
    fail(ErrorCode::bad_task,
         "the head has 'masks {0}', so one further output must be an image of {0} prototypes, but "
         "the outputs are {1}",
         count, outputs_text(outputs));
  }
  return found[0];
}

void check_names(const Head& stated, const std::vector<TensorSpec>& outputs) {
  for (const std::vector<std::string>& names : stated.outputs) {
    for (const std::string& name : names) {
      if (std::ranges::count(outputs, name, &TensorSpec::name) > 0) continue;
      fail(ErrorCode::bad_task, R"(the head's "outputs" name '{}', but the outputs are {})",
           printable(name), outputs_text(outputs));
    }
  }
}

}  // namespace

MatchedOutputs match_outputs(const Head& stated, const CheckedHead& head,
                             const std::vector<TensorSpec>& outputs) {
  check_names(stated, outputs);
  std::vector<std::vector<Option>> options;
  options.reserve(outputs.size());
  for (int output = 0; output < std::ssize(outputs); ++output) {
    options.push_back(options_of(output, outputs[output], stated, head));
  }
  const std::optional<bool> channels_last = common_axis_order(stated, options);
  for (std::size_t output = 0; output < outputs.size(); ++output) {
    if (axis_orders(options[output]).size() < 2) continue;
    if (!channels_last) fail_axis_order(outputs[output]);
    std::erase_if(options[output], [&](const Option& option) {
      return option.axis.channels_last() != channels_last;
    });
  }

  MatchedOutputs matched;
  matched.parts.resize(head.kinds.size());
  for (int kind = 0; kind < std::ssize(head.kinds); ++kind) {
    for (int g = 0; g < std::ssize(head.grids); ++g) {
      const GridPart part = only_part(kind, g, options, head, outputs);
      if (part.rows_per_cell > 1 && head.grids[g].cells() > 1 && !stated.rows) {
        fail(ErrorCode::bad_task,
             R"(output {} has {} rows for each cell, so set the head's "rows": "by_cell" if a )"
             R"(cell's rows are together, or "by_anchor" if an anchor's are)",
             output_text(outputs[part.output]), part.rows_per_cell);
      }
      matched.parts[kind].push_back(part);
    }
  }
  if (const int masks = head.count(Role::masks); masks > 0) {
    matched.prototypes = find_prototypes(masks, channels_last, options, outputs);
  }
  return matched;
}

}  // namespace amble::infer
