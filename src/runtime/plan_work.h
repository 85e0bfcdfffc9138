#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "formats/pixel_scaling.h"
#include "runtime/schedule.h"
#include "runtime/work.h"

namespace amble::runtime {

/// What a model does for a job: write the inputs, run the schedule's steps, decode.
class PlanWork final : public Work {
 public:
  PlanWork(ModelParts parts, const RunOptions& options);

  const std::vector<StageInfo>& stages() const override { return stages_; }
  std::unique_ptr<Workspace> make_workspace(std::optional<int> instance) override;
  void begin(const Request& request, Workspace& workspace) override;
  void run(int stage, int thread, Workspace& workspace, Outcome* outcome) override;
  void end(Workspace& workspace) override;

  const Schedule& schedule() const { return schedule_; }
  const std::optional<Preprocessing>& preprocessing() const { return preprocessing_; }
  const Task& task() const { return task_; }
  int batch() const { return batch_; }
  std::map<std::string, std::string> activations() const;

 private:
  struct Frame;

  DeviceBuffer allocate(const BufferUse& use, std::optional<int> instance, Frame& frame);
  void take_images(const Request& request, Frame& frame) const;
  void write_images(Frame& frame) const;
  void write_tensor(const TensorView& view, std::size_t input, Frame& frame) const;
  void let_caller_prepare(const Request& request, Frame& frame) const;
  void keep_activations(Decoder& decoder);
  void decode(int thread, Frame& frame, Outcome& outcome);

  std::shared_ptr<Device> device_;
  Schedule schedule_;
  std::vector<int> buffer_of_input_;
  std::optional<Preprocessing> preprocessing_;
  std::optional<formats::ValueRange> unexplained_input_range_;
  Task task_;
  int batch_ = 1;
  std::vector<StageInfo> stages_;
  std::vector<Decoder> decoders_;  ///< One for each host thread.
  mutable std::mutex activations_mutex_;
  std::map<std::string, std::string> activations_;
};

}  // namespace amble::runtime
