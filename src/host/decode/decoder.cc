#include <algorithm>
#include <utility>

#include "base/element.h"
#include "base/omitted_padding.h"
#include "base/strings.h"
#include "host/binding/binder.h"
#include "host/bound/hints.h"
#include "host/decode/decoder_impl.h"
#include "host/decode/options.h"
#include "host/decode/stored_decoder.h"
#include "host/program/direct_program.h"
#include "host/program/selector.h"

namespace amble {
namespace {

using host::BoundInput;
using host::DecoderParts;
using host::GateHint;
using host::NamedShape;

// Empties the lists but keeps their memory. The class map and the tensors are overwritten whole.
void reset(Results& results, TaskKind task, Size size) {
  results.task = task;
  results.size = size;
  results.scores.clear();
  results.classes.clear();
  results.boxes.clear();
  results.angles.clear();
  results.keypoints.clear();
  results.keypoint_count = 0;
  results.keypoint_size = 0;
  results.masks.clear();
  results.mask_pixels.clear();
  if (task != TaskKind::segment) results.class_map.clear();
  if (task != TaskKind::raw) results.tensors.clear();
}

}  // namespace

Decoder::Impl::Impl(DecoderParts parts)
    : tensors_(std::move(parts.tensors)),
      task_(std::move(parts.task)),
      input_size_(parts.input_size),
      batch_(parts.batch),
      dense_(std::move(parts.dense)),
      task_reads_dense_(!parts.program),
      dense_shapes_(std::move(parts.dense_outputs)) {
  for (TensorSpec& tensor : tensors_) tensor = checked(tensor);
  host::require_selectors(task_);
  buffers_ = map_buffers(tensors_);
  samples_.resize(tensors_.size());
  pointers_.resize(tensors_.size());
  if (parts.program) {
    program_ = std::make_shared<const host::RowProgram>(std::move(*parts.program));
    bind_program(*program_, parts.hints);
  }
  if (task_reads_dense_ && !dense_shapes_.empty()) {
    bind_program(host::direct_program(task_, dense_shapes_), {});
  }
  for (const TensorSpec& tensor : tensors_) {
    const bool batched = batch_ > 1 && !tensor.shape.empty() && tensor.shape[0] == batch_;
    sample_strides_.push_back(batched ? sample_stride(tensor) : 0);
  }
}

void Decoder::Impl::bind_program(const host::RowProgram& program,
                                 const std::vector<GateHint>& hints) {
  const auto dense_place = [&](const NamedShape& port) -> std::size_t {
    return std::ranges::find(dense_shapes_, port.name, &NamedShape::name) - dense_shapes_.begin();
  };
  std::vector<NamedShape> raw_inputs = program.inputs;
  std::erase_if(raw_inputs,
                [&](const NamedShape& port) { return dense_place(port) < dense_shapes_.size(); });
  const host::Binding binding = host::bind_tensors(raw_inputs, tensors_);
  if (!dense_) batch_ = binding.batch;

  std::vector<BoundInput> bound_inputs;
  std::size_t next_raw = 0;
  for (const NamedShape& port : program.inputs) {
    if (dense_place(port) < dense_shapes_.size()) {
      const int tensor = static_cast<int>(tensors_.size() + dense_place(port));
      bound_inputs.push_back({checked({.name = port.name, .shape = port.shape}), tensor});
      continue;
    }
    BoundInput input = {binding.samples[next_raw], binding.tensors[next_raw]};
    ++next_raw;
    input.hint = host::bind_hint(input.spec, hints, tensors_);
    bound_inputs.push_back(std::move(input));
  }
  executor_.emplace(program, bound_inputs, task_, input_size_);
  program_inputs_ = std::move(bound_inputs);
}

void Decoder::Impl::point_at(std::span<const Bytes> buffers, int sample) {
  if (buffers.size() != buffers_.sizes.size()) {
    fail(ErrorCode::invalid_argument, "the decoder was given {} buffers; pass its {}, in order",
         buffers.size(), buffers_.sizes.size());
  }
  if (sample < 0 || sample >= batch_) {
    fail(ErrorCode::invalid_argument, "there is no sample {} in a batch of {}", sample, batch_);
  }
  for (std::size_t i = 0; i < tensors_.size(); ++i) {
    const Bytes buffer = buffers[buffers_.buffer_of_tensor[i]];
    require_buffer(tensors_[i], buffer.size());
    if (tensors_[i].buffer.empty()) require_harmless_surplus(tensors_[i], std::ssize(buffer));
    samples_[i] = buffer.subspan(sample * sample_strides_[i]);
    pointers_[i] = samples_[i].data();
  }
}

// Binds the task again whenever the dense tail's shapes change, as they do behind a graph's own
// NMS. Returns false if an output is empty, so that there is nothing to read.
bool Decoder::Impl::follow_dense_shapes() {
  const auto is_empty = [](const Tensor& tensor) { return tensor.bytes.empty(); };
  if (std::ranges::any_of(dense_outputs_, is_empty)) return false;
  const auto same = [](const NamedShape& port, const Tensor& tensor) {
    return port.name == tensor.name && port.shape == tensor.shape;
  };
  if (executor_ && std::ranges::equal(dense_shapes_, dense_outputs_, same)) return true;
  ensure(task_reads_dense_);
  executor_.reset();
  dense_shapes_.clear();
  for (const Tensor& tensor : dense_outputs_) dense_shapes_.push_back({tensor.name, tensor.shape});
  bind_program(host::direct_program(task_, dense_shapes_), {});
  return true;
}

void Decoder::Impl::point_at_dense_outputs() {
  pointers_.resize(tensors_.size());
  converted_.resize(dense_outputs_.size());
  for (std::size_t i = 0; i < dense_outputs_.size(); ++i) {
    const Tensor& tensor = dense_outputs_[i];
    require_buffer({tensor.name, tensor.type, tensor.shape}, tensor.bytes.size());
    if (tensor.type == ElementType::float32) {
      pointers_.push_back(tensor.bytes.data());
      continue;
    }
    const std::vector<double> values = to_doubles(tensor);
    converted_[i].assign(values.begin(), values.end());
    pointers_.push_back(reinterpret_cast<const std::byte*>(converted_[i].data()));
  }
}

// Where the graph gives class numbers, only the labels can say how many classes there are.
void Decoder::Impl::check(const DecodeOptions& options) const {
  const int count = executor_ ? executor_->class_count() : 0;
  host::check_options(options, count > 0 ? count : static_cast<int>(task_.labels.size()));
}

void Decoder::Impl::decode(std::span<const Bytes> buffers, Results& results,
                           const DecodeOptions& options) {
  check(options);
  point_at(buffers, options.sample);
  if (!unsettled_.empty()) settle_activations();
  reset(results, task_.kind, options.source == Size{} ? input_size_ : options.source);
  if (task_reads_dense_ && task_.kind == TaskKind::raw) {
    dense_->run(samples_, results.tensors);
    return;
  }
  if (dense_) {
    dense_->run(samples_, dense_outputs_);
    if (!follow_dense_shapes()) return;
    point_at_dense_outputs();
  }
  executor_->run(pointers_, options, options.fit.value_or(fit_), results);
}

Decoder host::assemble_decoder(DecoderParts parts) {
  return Decoder(std::make_unique<Decoder::Impl>(std::move(parts)));
}

Decoder host::stored_decoder(std::string_view row_program, std::vector<TensorSpec> tensors,
                             const Task& task, Size input_size,
                             const std::vector<GateHint>& hints) {
  return host::assemble_decoder({.tensors = std::move(tensors),
                                 .task = task,
                                 .input_size = input_size,
                                 .program = host::deserialize(row_program),
                                 .hints = hints});
}

Decoder host::dense_decoder(std::unique_ptr<host::DenseTail> tail, std::vector<TensorSpec> tensors,
                            const Task& task, Size input_size) {
  std::vector<NamedShape> ports;
  ports.reserve(tensors.size());
  for (const TensorSpec& tensor : tensors) ports.push_back({tensor.name, tensor.shape});
  const auto batch = static_cast<int>(host::shared_batch(ports));
  DecoderParts parts{.task = task, .input_size = input_size, .batch = batch};
  if (!tail) {
    for (NamedShape& port : ports) {
      if (batch > 1) port.shape[0] = 1;
    }
    parts.program = host::direct_program(task, ports);
  }
  parts.tensors = std::move(tensors);
  parts.dense = std::move(tail);
  return host::assemble_decoder(std::move(parts));
}

Decoder::Decoder(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Decoder::Decoder(const Decoder& other) : impl_(std::make_unique<Impl>(*other.impl_)) {
  impl_->pointers_.assign(impl_->tensors_.size(), nullptr);
}
Decoder::Decoder(Decoder&& other) noexcept = default;
Decoder::~Decoder() = default;

Decoder& Decoder::operator=(Decoder other) noexcept {
  impl_ = std::move(other.impl_);
  return *this;
}

void Decoder::decode(std::span<const Bytes> buffers, Results& results,
                     const DecodeOptions& options) {
  impl_->decode(buffers, results, options);
}

void Decoder::check(const DecodeOptions& options) const {
  impl_->check(options);
}

void Decoder::make_mask(std::size_t index, Results& results) {
  if (!impl_->executor_ || impl_->pointers_.empty() || impl_->pointers_[0] == nullptr) {
    fail(ErrorCode::invalid_argument, "there is no frame to make a mask of; call decode first");
  }
  impl_->executor_->make_mask(impl_->pointers_, index, results);
}

const std::vector<TensorSpec>& Decoder::tensors() const {
  return impl_->tensors_;
}

const std::vector<std::int64_t>& Decoder::buffer_sizes() const {
  return impl_->buffers_.sizes;
}

int Decoder::batch() const {
  return impl_->batch_;
}

const Task& Decoder::task() const {
  return impl_->task_;
}

Size Decoder::input_size() const {
  return impl_->input_size_;
}

int Decoder::class_count() const {
  return impl_->executor_ ? impl_->executor_->class_count() : 0;
}

bool Decoder::fused() const {
  return !impl_->dense_;
}

std::string Decoder::explain(const DecodeOptions& options) const {
  std::vector<std::string> lines = {fused() ? "fused: reads the raw buffers in place"
                                            : impl_->dense_->describe()};
  if (!impl_->task_reads_dense_) {
    for (std::string& line : impl_->executor_->explain(options)) lines.push_back(std::move(line));
  }
  return join(lines, "\n");
}

}  // namespace amble
