#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "amble/decoder.h"
#include "amble/device.h"
#include "amble/error.h"
#include "amble/load.h"
#include "amble/preprocessor.h"

namespace amble {

/// What submit does when `queue_depth` jobs are in flight.
enum class WhenFull {
  block,
  refuse,  ///< Throws a `queue_full` Error.
  /// Ends, with that error, the oldest job that is waiting and has not been on the device yet.
  /// Blocks if there is none.
  drop_oldest,
};

struct RunOptions {
  int queue_depth = 4;  ///< The most jobs in flight. Each has a set of buffers.
  WhenFull when_full = WhenFull::block;
  int instances = 1;     ///< Copies of the device's programs that run side by side.
  int host_threads = 1;  ///< Threads for host stages and decoding.
  /// A device call that takes longer ends its job with a `timeout` Error.
  std::chrono::milliseconds device_timeout{60'000};
  /// Tests a device that describes its own tensors on the package's witness photo, and binds by it.
  bool witness = true;
};

/// Borrowed real values, dense and row-major.
struct TensorView {
  ElementType type = ElementType::float32;
  Shape shape;
  Bytes bytes;
};

/// Counts from 0, in the order of submission.
using JobId = std::int64_t;

/// When a job was in one of Model::stages(), and on which of that processor's threads.
struct StageTime {
  std::chrono::steady_clock::time_point begin;
  std::chrono::steady_clock::time_point end;
  int thread = 0;
};

/// How a job ended. The caller owns it; passing the same object again reuses its memory.
struct Outcome {
  JobId id = 0;
  std::uint64_t tag = 0;
  std::optional<Error> error;
  std::vector<Results> results;  ///< An entry for each sample. Empty after an error.
  std::vector<StageTime> times;  ///< An entry for each stage that the job finished.
};

/// One call of the device. Images and tensors are read before submit returns, unless the images
/// are lent.
struct Request {
  std::vector<Image> images;  ///< The samples of the first input: one, or up to the batch size.
  /// A value for each input that `images` does not fill. It may hold less than a whole batch.
  std::vector<TensorView> tensors;
  /// With images, Model sets `source`, `view` and `fit`, so results are in each image's pixels.
  DecodeOptions decode;
  std::uint64_t tag = 0;  ///< Comes back in the outcome.
  /// The longest that submit blocks for room in the queue, before it throws a `queue_full` Error.
  std::optional<std::chrono::nanoseconds> room_timeout;

  /// For callers that make the device's input themselves, in place of images and tensors. It is
  /// called in submit with the buffers of Model::inputs() and outputs(). It may fill an input, or
  /// point any entry at memory of its own, which must then live until the job ends.
  std::function<void(std::span<MutableBytes> inputs, std::span<MutableBytes> outputs)> prepare;
  /// Sees the raw buffers of Model::outputs() before they are decoded, on a host thread.
  std::function<void(std::span<const Bytes> outputs)> on_buffers;
  /// Takes the outcome, in place of wait. It runs on one of the model's threads or inside a call
  /// of submit or close, and must not wait for the model.
  std::function<void(Outcome& outcome)> on_done;

  /// Lends the images: submit then returns at once, and a host thread preprocesses them. Their
  /// pixels must stay unchanged while the model holds its copy of this pointer, which it drops once
  /// it has read them or the job ends. The deleter may thus run wherever `on_done` may.
  std::shared_ptr<const void> image_owner;
};

struct StageInfo {
  std::string name;
  bool on_device = false;
};

/// Runs a whole model, with the stages of different jobs overlapping. Get one from load_model or
/// open_model. Any number of threads may call it.
///
/// Every job ends exactly once: in its callback, or else in one call of wait or wait_any, for
/// which its outcome is kept.
///
/// A forked child does not get the model's threads. There, submitting and waiting throw, and
/// closing does nothing; the child can load a model of its own.
class AMBLE_API Model {
 public:
  /// No value waits for ever, and zero does not wait.
  using Timeout = std::optional<std::chrono::nanoseconds>;

  class Impl;
  explicit Model(std::unique_ptr<Impl> impl);
  Model(Model&& other) noexcept;
  Model& operator=(Model&& other) noexcept;
  ~Model();

  /// Submits one frame, waits, and throws if the job fails.
  Results run(const Image& image, const DecodeOptions& options = {});

  /// Preprocesses on the calling thread, unless the images are lent, and queues the job. If it
  /// throws, there is no job.
  JobId submit(const Request& request);

  /// Collects a job's outcome, or returns false if the time runs out first. Throws if the job is
  /// unknown, has a callback or was collected before.
  bool wait(JobId job, Outcome& outcome, Timeout timeout = {});

  /// Collects the job that ended first. Returns false if the time runs out or none is left.
  bool wait_any(Outcome& outcome, Timeout timeout = {});

  /// Waits until no job is in flight, and collects nothing. False if the time runs out.
  bool drain(Timeout timeout = {});
  int in_flight() const;

  /// Ends the jobs in flight as `cancelled` and stops the threads, as the destructor does. It
  /// waits for a device call no longer than `device_timeout`. Outcomes can still be collected.
  void close();

  /// The same, but it returns false if the time runs out while a job is still running. The model
  /// then takes no more jobs, and a later close or the destructor waits for the rest.
  bool close(Timeout timeout);

  /// The tensors that a job starts from, and those that the decoder reads.
  const std::vector<TensorSpec>& inputs() const;
  const std::vector<TensorSpec>& outputs() const;
  /// By name, the outputs to which the device has applied the model's "sigmoid" or "softmax", so
  /// that they hold probabilities. With no witness, this may be known only in Request::on_buffers.
  std::map<std::string, std::string> activations() const;
  int batch() const;
  /// Absent for a model that does not read photos.
  const std::optional<Preprocessing>& preprocessing() const;
  const Task& task() const;
  /// As Decoder::class_count.
  int class_count() const;
  /// "preprocess", then the plan's stages that run, then "decode".
  const std::vector<StageInfo>& stages() const;

 private:
  std::unique_ptr<Impl> impl_;
};

/// Opens a package or a vendor's build on a device, by default the emulator. Not part of
/// amble::host.
AMBLE_API Model load_model(const std::filesystem::path& model,
                           std::shared_ptr<Device> device = nullptr,
                           const RunOptions& run_options = {},
                           const LoadOptions& load_options = {});

/// The form that amble::host has: it opens a package that has a row program and no other host
/// graph.
AMBLE_API Model open_model(const std::filesystem::path& package, std::shared_ptr<Device> device,
                           const RunOptions& options = {});

}  // namespace amble
