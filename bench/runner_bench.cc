// How busy the runner keeps a device, and what the runner itself costs.
#include <benchmark/benchmark.h>

#include <chrono>
#include <vector>

#include "amble/model.h"
#include "runtime/assemble.h"
#include "support/paths.h"

namespace amble {
namespace {

// Keeps `depth` jobs in flight, and returns the share of the time in which the device worked, from
// the start of its first call to the end of its last.
double keep_in_flight(benchmark::State& state, Model& model, const Request& request, int depth) {
  Outcome outcome;
  std::chrono::duration<double> device_time{};
  std::optional<std::chrono::steady_clock::time_point> start;
  for (int i = 1; i < depth; ++i) model.submit(request);
  while (state.KeepRunning()) {
    model.submit(request);
    model.wait_any(outcome);
    if (outcome.error) throw Error(*outcome.error);
    if (!start) start = outcome.times[1].begin;
    device_time += outcome.times[1].end - outcome.times[1].begin;
  }
  return device_time / (outcome.times[1].end - *start);
}

// 1080p frames through the yolov8n case. A depth of 1 is a synchronous loop.
void replay_at_1200us(benchmark::State& state, int depth) {
  const std::filesystem::path folder = test::shared_dir() / "cases" / "yolov8n";
  if (!std::filesystem::exists(folder)) return state.SkipWithMessage("needs ../shared");
  const auto device = open_device("replay:" + (folder / "frames.bin").string() + ",latency=1.2");
  Model model = load_model(folder, device, {.queue_depth = depth});
  const std::vector<std::uint8_t> pixels(1920 * 1080 * 3, 90);
  const Request request = {.images = {{PixelFormat::bgr, {1920, 1080}, {pixels.data()}}}};
  state.counters["busy_percent"] = 100 * keep_in_flight(state, model, request, depth);
  state.counters["frames"] = {static_cast<double>(state.iterations()), benchmark::Counter::kIsRate};
}

// Stages that do nothing leave the queue's locks and wake-ups. The CPU time is of all threads.
void empty_job(benchmark::State& state, int depth) {
  const plan::Plan plan = {.tensors = {{.name = "x", .shape = {1}}, {.name = "y", .shape = {1}}},
                           .inputs = {"x"},
                           .outputs = {"y"},
                           .stages = {{.name = "core", .inputs = {"x"}, .outputs = {"y"}}}};
  const auto idle = make_device("idle", [](const Program&, auto, auto) {});
  Model model = runtime::assemble_model({plan, idle}, {.queue_depth = depth});
  keep_in_flight(state, model, {.prepare = [](auto, auto) {}}, depth);
}

void by_the_clock(benchmark::Benchmark* benchmark) {
  benchmark->UseRealTime()->MeasureProcessCPUTime()->Unit(benchmark::kMicrosecond);
}

BENCHMARK_CAPTURE(replay_at_1200us, pipelined, 4)
    ->Name("runner/replay/pipelined")
    ->Apply(by_the_clock);
BENCHMARK_CAPTURE(replay_at_1200us, synchronous, 1)
    ->Name("runner/replay/synchronous")
    ->Apply(by_the_clock);
BENCHMARK_CAPTURE(empty_job, pipelined, 4)->Name("runner/empty_job/pipelined")->Apply(by_the_clock);
BENCHMARK_CAPTURE(empty_job, synchronous, 1)
    ->Name("runner/empty_job/synchronous")
    ->Apply(by_the_clock);

}  // namespace
}  // namespace amble
