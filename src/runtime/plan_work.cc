#include "runtime/plan_work.h"

#include <algorithm>
#include <utility>

#include "amble/convert.h"
#include "base/error.h"
#include "base/shape.h"
#include "base/tensor_spec.h"
#include "host/decode/decoder_impl.h"
#include "host/preprocess/image.h"

namespace amble::runtime {
namespace {

DeviceBuffer host_buffer(std::size_t size) {
  const auto memory = std::make_shared<std::vector<std::byte>>(size);
  return {.bytes = *memory, .owner = memory};
}

}  // namespace

struct PlanWork::Frame final : Workspace {
  std::vector<DeviceBuffer> owned;
  std::vector<MutableBytes> buffers;  ///< The owned ones, or what the caller lent in their place.
  std::optional<Preprocessor> preprocessor;

  int samples = 1;
  std::vector<Image> images;  ///< Once they are written, their pixels may be gone.
  std::shared_ptr<const void> image_owner;
  DecodeOptions options;
  std::function<void(std::span<const Bytes>)> on_buffers;

  // Lists of buffers for one call, kept so that a warm job allocates nothing.
  std::vector<Bytes> reads;
  std::vector<MutableBytes> writes;
  std::vector<MutableBytes> inputs;
};

PlanWork::PlanWork(ModelParts parts, const RunOptions& options)
    : device_(parts.device),
      schedule_(make_schedule(parts, options)),
      preprocessing_(parts.plan.preprocessing),
      unexplained_input_range_(parts.plan.unexplained_input_range) {
  if (schedule_.inputs.empty()) fail(ErrorCode::bad_model, "the model has no input to run on");
  for (const int buffer : map_buffers(schedule_.inputs).buffer_of_tensor) {
    buffer_of_input_.push_back(schedule_.input_buffers[buffer]);
  }
  if (schedule_.decoder) {
    decoders_.assign(options.host_threads, *schedule_.decoder);
    keep_activations(*schedule_.decoder);
    task_ = schedule_.decoder->task();
    batch_ = schedule_.decoder->batch();
  } else if (!schedule_.inputs[0].shape.empty()) {
    batch_ = static_cast<int>(schedule_.inputs[0].shape[0]);
  }
  stages_.push_back({"preprocess"});
  for (const ScheduledStage& step : schedule_.steps) stages_.push_back(step.info);
  stages_.push_back({"decode"});
}

DeviceBuffer PlanWork::allocate(const BufferUse& use, std::optional<int> instance, Frame& frame) {
  if (!use.device_step) return host_buffer(use.size);
  if (instance) {
    Instance& program = schedule_.steps[*use.device_step].programs[*instance];
    DeviceBuffer own = program.allocate(use.size, use.direction);
    if (!own.bytes.empty()) {
      frame.instance = instance;
      return own;
    }
  }
  return device_->allocate(use.size, 0);
}

std::unique_ptr<Workspace> PlanWork::make_workspace(std::optional<int> instance) {
  auto frame = std::make_unique<Frame>();
  for (const BufferUse& use : schedule_.buffers) {
    frame->owned.push_back(allocate(use, instance, *frame));
    frame->buffers.push_back(frame->owned.back().bytes);
  }
  return frame;
}

void PlanWork::begin(const Request& request, Workspace& workspace) {
  auto& frame = static_cast<Frame&>(workspace);
  frame.samples = batch_;
  frame.images.clear();
  frame.first_stage_waits = false;
  frame.options = request.decode;
  frame.on_buffers = request.on_buffers;

  const std::size_t first_tensor = request.images.empty() ? 0 : 1;
  const std::size_t given = first_tensor + request.tensors.size();
  if (given != schedule_.inputs.size() && (given != 0 || !request.prepare)) {
    fail(ErrorCode::invalid_argument,
         "the model has {} inputs, the first being {}, but the request gives {}",
         schedule_.inputs.size(), describe(schedule_.inputs[0]), given);
  }
  if (!request.images.empty()) take_images(request, frame);
  for (std::size_t i = 0; i < request.tensors.size(); ++i) {
    write_tensor(request.tensors[i], first_tensor + i, frame);
  }
  if (request.prepare) let_caller_prepare(request, frame);
}

void PlanWork::take_images(const Request& request, Frame& frame) const {
  const std::vector<Image>& images = request.images;
  if (!preprocessing_) {
    fail(ErrorCode::invalid_argument, "the model does not read photos; give a tensor for {}",
         describe(schedule_.inputs[0]));
  }
  if (std::ssize(images) > batch_) {
    fail(ErrorCode::invalid_argument, "a request has {} images, but the model's batch is {}",
         images.size(), batch_);
  }
  if (!schedule_.takes_pixels) formats::require_known_scaling(unexplained_input_range_);
  frame.samples = static_cast<int>(images.size());
  frame.options.fit = preprocessing_->fit;
  // Made on first use, as an input that no photo suits may still be given tensors.
  if (!frame.preprocessor) frame.preprocessor.emplace(*preprocessing_, schedule_.inputs[0]);
  for (const Image& image : images) {
    if (request.decode.view != View{} && request.decode.view != image.view) {
      fail(ErrorCode::invalid_argument,
           "the options have an area or a turn that the frame lacks; set the view of the frame");
    }
    host::resolved(image);  // So that submit refuses a bad frame even if it is lent.
    frame.images.push_back(image);
  }
  // `prepare` sees the input buffers after the images have been written.
  frame.first_stage_waits = request.image_owner && !request.prepare;
  if (!frame.first_stage_waits) return write_images(frame);
  frame.image_owner = request.image_owner;
}

void PlanWork::write_images(Frame& frame) const {
  for (int sample = 0; sample < std::ssize(frame.images); ++sample) {
    frame.preprocessor->run(frame.images[sample], frame.buffers[buffer_of_input_[0]], sample);
  }
  frame.image_owner.reset();
}

void PlanWork::write_tensor(const TensorView& view, std::size_t input, Frame& frame) const {
  TensorSpec spec = schedule_.inputs[input];
  if (input == 0 && schedule_.takes_pixels) {
    fail(ErrorCode::invalid_argument,
         "the device takes plain pixels, or pixels in a form of its own, for input {}, not real "
         "values; give a frame",
         describe(spec));
  }
  const bool partial = !view.shape.empty() && view.shape.size() == spec.shape.size() &&
                       spec.shape[0] == batch_ && view.shape[0] > 0 && view.shape[0] < batch_;
  if (partial) {
    Shape end = spec.shape;
    end[0] = view.shape[0];
    spec = sliced(spec, Shape(end.size(), 0), end);
    frame.samples = std::min(frame.samples, static_cast<int>(end[0]));
  }
  if (view.shape != spec.shape) {
    fail(ErrorCode::invalid_argument, "input {} was given a tensor of shape {}",
         describe(schedule_.inputs[input]), shape_text(view.shape));
  }
  const TensorSpec given = {.name = spec.name, .type = view.type, .shape = view.shape};
  require_buffer(given, view.bytes.size());
  convert(given, view.bytes, spec, frame.buffers[buffer_of_input_[input]]);
}

void PlanWork::let_caller_prepare(const Request& request, Frame& frame) const {
  gather(frame.buffers, schedule_.input_buffers, frame.inputs);
  gather(frame.buffers, schedule_.output_buffers, frame.writes);
  request.prepare(frame.inputs, frame.writes);
  const auto take_loans = [&](const std::vector<MutableBytes>& lent, const std::vector<int>& uses) {
    for (std::size_t i = 0; i < lent.size(); ++i) {
      const MutableBytes own = frame.owned[uses[i]].bytes;
      if (lent[i].data() == own.data()) continue;
      if (lent[i].size() < own.size()) {
        fail(ErrorCode::invalid_argument, "a lent buffer has {} bytes, but its layout takes {}",
             lent[i].size(), own.size());
      }
      frame.buffers[uses[i]] = lent[i];
    }
  };
  take_loans(frame.inputs, schedule_.input_buffers);
  take_loans(frame.writes, schedule_.output_buffers);
}

void PlanWork::run(int stage, int thread, Workspace& workspace, Outcome* outcome) {
  auto& frame = static_cast<Frame&>(workspace);
  if (stage == 0) return write_images(frame);
  if (stage > std::ssize(schedule_.steps)) return decode(thread, frame, *outcome);
  ScheduledStage& step = schedule_.steps[stage - 1];
  gather(frame.buffers, step.reads, frame.reads);
  gather(frame.buffers, step.writes, frame.writes);
  step.programs[thread].run(frame.reads, frame.writes);
}

std::map<std::string, std::string> PlanWork::activations() const {
  const std::lock_guard lock(activations_mutex_);
  return activations_;
}

void PlanWork::keep_activations(Decoder& decoder) {
  const std::lock_guard lock(activations_mutex_);
  for (const auto& [name, activation] : decoder.impl().activations()) {
    if (activation) activations_[name] = host::activation_name(*activation);
  }
}

void PlanWork::decode(int thread, Frame& frame, Outcome& outcome) {
  gather(frame.buffers, schedule_.output_buffers, frame.reads);
  if (frame.on_buffers && !decoders_.empty()) {
    decoders_[thread].impl().examine_values(frame.reads, 0);
    keep_activations(decoders_[thread]);
  }
  if (frame.on_buffers) frame.on_buffers(frame.reads);
  outcome.results.resize(decoders_.empty() ? 0 : frame.samples);
  for (int sample = 0; sample < std::ssize(outcome.results); ++sample) {
    frame.options.sample = sample;
    if (!frame.images.empty()) {
      frame.options.source = frame.images[sample].size;
      frame.options.view = frame.images[sample].view;
    }
    decoders_[thread].decode(frame.reads, outcome.results[sample], frame.options);
  }
}

void PlanWork::end(Workspace& workspace) {
  auto& frame = static_cast<Frame&>(workspace);
  frame.on_buffers = nullptr;
  frame.image_owner.reset();
  std::ranges::transform(frame.owned, frame.buffers.begin(), &DeviceBuffer::bytes);
}

}  // namespace amble::runtime
