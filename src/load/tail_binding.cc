#include "load/tail_binding.h"

#include <algorithm>

#include "base/shape.h"
#include "base/strings.h"
#include "load/plan_tail.h"
#include "package/reshape.h"

namespace amble {
namespace {

struct Output {
  std::string name;
  Shape shape;
  Shape turned;  // With the channels first. Empty if the format has them there already.
  bool taken = false;
};

class Binder {
 public:
  Binder(Plan& plan, const Graph& graph, Ports ports)
      : plan_(plan),
        graph_(graph),
        ports_(ports),
        batch_(batch_of(plan)),
        feeds_(graph.inputs.size()) {
    for (const std::string& name : plan.outputs) {
      Output& output = outputs_.emplace_back(Output{name, sample_shape(plan, plan.tensor(name))});
      if (ports != Ports::channels_last || output.shape.size() < 3) continue;
      if (plan.reshapes.contains(name)) continue;
      output.turned = output.shape;
      std::rotate(output.turned.begin() + 1, output.turned.end() - 1, output.turned.end());
    }
    // A shape such as 1x80x80x80 fits either way, so the graph's other inputs decide.
    prefers_turned_ = matches(&Output::turned) >= matches(&Output::shape);
  }

  std::vector<std::string> bind(const std::map<std::string, std::string>& chosen) {
    for (const auto& [output, input] : chosen) {
      if (std::ranges::count(graph_.inputs, input) > 0) continue;
      fail(ErrorCode::invalid_argument, "--bind names '{}', but the tail's inputs are {}", input,
           join(graph_.inputs));
    }
    pair_by([&](std::size_t i, const Output& output) {
      const auto found = chosen.find(output.name);
      return found != chosen.end() && found->second == graph_.inputs[i];
    });
    if (ports_ != Ports::anonymous) {
      pair_by([&](std::size_t i, const Output& output) { return output.name == graph_.inputs[i]; });
    }
    pair_by([&](std::size_t i, const Output& o) {
      return wanted(i) == o.shape || wanted(i) == o.turned;
    });
    if (ports_ != Ports::unordered) {
      pair_by([&](std::size_t i, const Output& output) { return same_count(i, output); });
    }
    for (std::size_t i = 0; i < feeds_.size(); ++i) {
      if (feeds_[i].empty()) fail_unfed(i);
    }
    return feeds_;
  }

 private:
  // A graph may take the device's whole batch.
  Shape wanted(std::size_t input) const {
    Shape shape = graph_.types.at(graph_.inputs[input]).shape;
    if (!shape.empty() && shape[0] == batch_) shape[0] = 1;
    return shape;
  }

  bool same_count(std::size_t input, const Output& output) const {
    return element_count(wanted(input)) == element_count(output.shape);
  }

  int matches(Shape Output::* form) const {
    int count = 0;
    for (std::size_t i = 0; i < feeds_.size(); ++i) {
      count += std::ranges::count(outputs_, wanted(i), form) > 0 ? 1 : 0;
    }
    return count;
  }

  template <typename Fits>
  void pair_by(const Fits& fits) {
    for (std::size_t i = 0; i < feeds_.size(); ++i) {
      if (!feeds_[i].empty()) continue;
      std::vector<std::string> names;
      for (const Output& output : outputs_) {
        if (!output.taken && fits(i, output)) names.push_back(output.name);
      }
      if (names.empty()) continue;
      if (names.size() > 1) report_tie(i, names);
      take(i, *std::ranges::find(outputs_, names[0], &Output::name));
    }
  }

  void report_tie(std::size_t input, const std::vector<std::string>& names) const {
    const std::string& name = graph_.inputs[input];
    if (ports_ == Ports::unordered) {
      fail(ErrorCode::bad_model,
           "the tail's input '{}' could be any of {}; give that tensor the input's name, or use "
           "--bind {}={}",
           name, join(names), names[0], name);
    }
    note(
        "the tail's input '{}' could be any of {}, so they bind in order; to change that, use "
        "--bind {}={}",
        name, join(names), names[1], name);
  }

  void take(std::size_t input, Output& output) {
    if (!same_count(input, output)) {
      fail(ErrorCode::bad_model, "the tail's input '{}' is {}, but '{}' is {}; make them agree",
           graph_.inputs[input], shape_text(wanted(input)), output.name, shape_text(output.shape));
    }
    output.taken = true;
    feeds_[input] = output.name;
    if (output.turned.empty() || wanted(input).empty()) return;
    const bool fits_both = output.turned == output.shape;
    const bool turn = fits_both ? prefers_turned_
                                : wanted(input) != output.shape && wanted(input).size() > 2 &&
                                      wanted(input)[1] == output.turned[1];
    if (turn) put_channels_first(plan_, output.name);
  }

  [[noreturn]] void fail_unfed(std::size_t input) const {
    std::vector<std::string> left;
    for (const Output& output : outputs_) {
      if (!output.taken) left.push_back(text("'{}' {}", output.name, shape_text(output.shape)));
    }
    fail(ErrorCode::bad_model,
         "no output of the device fits the tail's input '{}' of {}, as {} left; use the tail of "
         "this model",
         graph_.inputs[input], shape_text(wanted(input)),
         left.empty() ? "none is" : "only " + join(left) + (left.size() > 1 ? " are" : " is"));
  }

  Plan& plan_;
  const Graph& graph_;
  Ports ports_;
  std::int64_t batch_;
  std::vector<std::string> feeds_;
  std::vector<Output> outputs_;
  bool prefers_turned_ = true;
};

}  // namespace

void put_channels_first(Plan& plan, const std::string& name) {
  TensorSpec& tensor = *std::ranges::find(plan.tensors, name, &TensorSpec::name);
  tensor = channels_first(tensor);
}

void check_bound_names(const Plan& plan, const std::map<std::string, std::string>& bind) {
  for (const auto& [output, value] : bind) {
    if (std::ranges::count(plan.outputs, output) > 0) continue;
    fail(ErrorCode::invalid_argument, "--bind names '{}', but the device's outputs are {}", output,
         join(plan.outputs));
  }
}

std::vector<std::string> bind_tail(Plan& plan, const Graph& graph,
                                   const std::map<std::string, std::string>& bind, Ports ports) {
  check_bound_names(plan, bind);
  return Binder(plan, graph, ports).bind(bind);
}

}  // namespace amble
