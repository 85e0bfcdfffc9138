#include "host/program/score_columns.h"

#include <span>

namespace amble::host {
namespace {

using kernels::Op;

Value folded(Builder& builder, Op op, std::span<const Value> values) {
  Value result = values[0];
  for (const Value value : values.subspan(1)) result = builder.apply(op, result, value);
  return result;
}

void apply_sigmoid(Builder& builder, std::vector<Value>& values) {
  for (Value& value : values) value = builder.apply(Op::sigmoid, value);
}

// These are the instructions that a graph's own Softmax is traced to, which the gates know.
void apply_softmax(Builder& builder, std::vector<Value>& values) {
  if (values.size() == 2) {
    values = {builder.apply(Op::sub, values[0], values[1]),
              builder.apply(Op::sub, values[1], values[0])};
    apply_sigmoid(builder, values);
    return;
  }
  const Value shift = builder.apply(Op::softmax_shift, folded(builder, Op::max, values));
  for (Value& value : values) value = builder.apply(Op::exp, builder.apply(Op::sub, value, shift));
  const Value sum = folded(builder, Op::add, values);
  for (Value& value : values) value = builder.apply(Op::div, value, sum);
}

}  // namespace

void make_class_scores(const Task& task, Builder& builder, ByRole<std::vector<Value>>& columns) {
  std::vector<Value>& scores = columns[Role::scores];
  if (task.activation == ScoreActivation::sigmoid) apply_sigmoid(builder, scores);
  if (task.activation == ScoreActivation::softmax) apply_softmax(builder, scores);
  if (task.activation != ScoreActivation::none) apply_sigmoid(builder, columns[Role::objectness]);
  if (task.background == Background::first) scores.erase(scores.begin());
  if (task.background == Background::last) scores.pop_back();
}

}  // namespace amble::host
