// The part of a Decoder that allows for what a runtime's own tensors may hold.
#include <algorithm>

#include "base/element.h"
#include "base/shape.h"
#include "host/binding/binder.h"
#include "host/decode/decoder_impl.h"

namespace amble {
namespace {

using host::Content;
using host::ValueInput;

// Fewer logits than this may all lie between 0 and 1 by chance.
constexpr std::int64_t least_values_as_evidence = 32;

}  // namespace

std::vector<ValueInput> Decoder::Impl::value_inputs() const {
  std::vector<ValueInput> inputs = dense_ ? dense_->value_inputs() : std::vector<ValueInput>();
  if (!program_) return inputs;
  const host::Activations activations = host::logit_inputs(*program_);
  for (int place = 0; place < std::ssize(program_inputs_); ++place) {
    const host::BoundInput& bound = program_inputs_[place];
    const bool is_buffer = bound.tensor < std::ssize(tensors_);
    if (!is_buffer || !is_floating(program_->inputs[place].type)) continue;
    ValueInput& input = inputs.emplace_back(ValueInput{place, bound.tensor, bound.spec});
    if (activations.contains(place)) input.activation = activations.at(place);
  }
  return inputs;
}

void Decoder::Impl::examine_tensors(const std::vector<TensorSpec>& known) {
  const auto is_known = [&](const TensorSpec& tensor) {
    return std::ranges::any_of(known, [&](const TensorSpec& other) {
      return other.name == tensor.name && other.type == tensor.type &&
             checked(other).quantization == tensor.quantization;
    });
  };
  if (std::ranges::all_of(tensors_, is_known)) return;
  for (ValueInput& input : value_inputs()) {
    if (is_known(tensors_[input.tensor])) continue;
    host::require_scale(tensors_[input.tensor]);
    if (input.activation) unsettled_.push_back(std::move(input));
  }
  settle_activations();
  // The values of a graph's raw outputs may be anything, so they are no evidence.
  std::erase_if(unsettled_, [&](const ValueInput& input) {
    return task_.kind == TaskKind::raw ||
           element_count(input.sample.shape) < least_values_as_evidence;
  });
}

void Decoder::Impl::examine_values(std::span<const Bytes> buffers, int sample) {
  point_at(buffers, sample);
  if (!unsettled_.empty()) settle_activations();
}

void Decoder::Impl::settle_activations() {
  const std::size_t done_before = applied_activations_.size();
  std::erase_if(unsettled_, [&](const ValueInput& input) {
    const Content content = host::content_of(input.sample, samples_[input.tensor]);
    if (content != Content::probabilities) return content == Content::logits;
    activations_by_name_[tensors_[input.tensor].name] = input.activation;
    if (input.of_dense_tail) {
      dense_->take_probabilities(input);
    } else {
      applied_activations_[input.place] = *input.activation;
    }
    return true;
  });
  if (applied_activations_.size() != done_before) leave_out_activations();
}

void Decoder::Impl::take_activations(const host::AppliedActivations& applied) {
  if (applied.empty()) return;
  const host::Activations before = applied_activations_;
  for (ValueInput input : value_inputs()) {
    const auto shown = applied.find(tensors_[input.tensor].name);
    if (shown == applied.end()) continue;
    const std::optional<host::Activation> activation = shown->second;
    if (activation && activation != input.activation) {
      fail(ErrorCode::device,
           "on the witness photo, the device applies a {} to '{}', whose values the model needs "
           "without it; compile the device's program without that activation",
           host::activation_name(*activation), shown->first);
    }
    input.activation = activations_by_name_[shown->first] = activation;
    if (input.of_dense_tail) {
      dense_->take_probabilities(input);
    } else if (activation) {
      applied_activations_[input.place] = *activation;
    } else {
      applied_activations_.erase(input.place);
    }
  }
  std::erase_if(unsettled_, [&](const ValueInput& input) {
    return applied.contains(tensors_[input.tensor].name);
  });
  if (applied_activations_ != before) leave_out_activations();
}

void Decoder::Impl::leave_out_activations() {
  executor_.emplace(host::without_activations(*program_, applied_activations_), program_inputs_,
                    task_, input_size_);
}

}  // namespace amble
