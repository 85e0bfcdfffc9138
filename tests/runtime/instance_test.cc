// Memory that belongs to one instance of a program, and caches that need syncing.

#include <gtest/gtest.h>

#include <array>
#include <cstring>
#include <map>

#include "runtime/assemble.h"
#include "support/errors.h"
#include "support/mock_device.h"

namespace amble {
namespace {

using namespace std::chrono_literals;

// Doubles a number. The device sees the host's writes, and the host the device's, only after a
// sync. It throws for memory that it did not allocate.
class Doubler final : public LoadedProgram {
 public:
  Doubler(const Program& program, std::function<void(int, const std::byte*)> before)
      : LoadedProgram(program.inputs, program.outputs), before_(std::move(before)) {}

  ~Doubler() override {
    for (const auto& [address, memory] : memory_) EXPECT_TRUE(memory.cached.expired());
  }

  DeviceBuffer allocate(std::size_t size, Direction /*direction*/) override {
    const auto cached = std::make_shared<int>();
    const MutableBytes bytes = std::as_writable_bytes(std::span(cached.get(), 1));
    EXPECT_EQ(size, bytes.size());
    memory_[bytes.data()] = {cached};
    return {.bytes = bytes, .owner = cached};
  }

 private:
  struct Memory {
    std::weak_ptr<int> cached;
    int on_device = 0;
  };

  void sync(Bytes buffer, Direction direction) override {
    Memory& memory = memory_.at(buffer.data());
    if (direction == Direction::to_device) memory.on_device = *memory.cached.lock();
    if (direction == Direction::to_host) *memory.cached.lock() = memory.on_device;
  }

  void execute(std::span<const Bytes> inputs, std::span<const MutableBytes> outputs) override {
    const int number = memory_.at(inputs[0].data()).on_device;
    before_(number, inputs[0].data());
    memory_.at(outputs[0].data()).on_device = 2 * number;
  }

  std::function<void(int, const std::byte*)> before_;
  std::map<const std::byte*, Memory> memory_;
};

// `before` sees each number, and where it lies, on the device's thread.
class DoublingDevice final : public Device {
 public:
  explicit DoublingDevice(std::function<void(int, const std::byte*)> before)
      : before_(std::move(before)) {}
  std::string name() const override { return "doubler"; }
  std::unique_ptr<LoadedProgram> load(const Program& program) override {
    return std::make_unique<Doubler>(program, before_);
  }

 private:
  std::function<void(int, const std::byte*)> before_;
};

Model chain(int stages, const RunOptions& options,
            const std::function<void(int, const std::byte*)>& before) {
  plan::Plan plan = {.tensors = {{"0", ElementType::int32, {1}}}, .inputs = {"0"}};
  for (int i = 1; i <= stages; ++i) {
    const std::string name = std::to_string(i);
    plan.stages.push_back({.name = name, .inputs = {plan.tensors.back().name}, .outputs = {name}});
    plan.tensors.push_back({name, ElementType::int32, {1}});
    plan.outputs = {name};
  }
  return runtime::assemble_model({plan, std::make_shared<DoublingDevice>(before)}, options);
}

Request job(int number, int& answer, const std::byte** written = nullptr) {
  return {.prepare =
              [number, written](auto inputs, auto) {
                std::memcpy(inputs[0].data(), &number, sizeof(number));
                if (written != nullptr) *written = inputs[0].data();
              },
          .on_buffers = [&answer](auto outputs) { std::memcpy(&answer, outputs[0].data(), 4); }};
}

TEST(Instances, RunOnTheirOwnMemoryWithoutACopy) {
  constexpr int jobs = 200;
  std::array<const std::byte*, jobs> written = {};
  std::array<const std::byte*, jobs> read = {};
  std::array<int, jobs> answers = {};
  Model model = chain(1, {.queue_depth = 5, .instances = 3},
                      [&](int number, const std::byte* place) { read.at(number) = place; });
  for (int i = 0; i < jobs; ++i) model.submit(job(i, answers[i], &written[i]));
  model.drain();
  for (int i = 0; i < jobs; ++i) EXPECT_EQ(answers[i], 2 * i);
  EXPECT_EQ(read, written);
}

TEST(Instances, ShareTheJobsEvenly) {
  test::Gate gate;
  std::array<int, 3> answers = {};
  Model model = chain(1, {.queue_depth = 7, .instances = 3}, [&](int, auto) { gate.pass(); });
  for (int i = 0; i < 3; ++i) model.submit(job(i, answers[i]));
  gate.wait_for_arrivals(3);
  gate.open();
  model.drain();
  EXPECT_EQ(answers, (std::array{0, 2, 4}));
}

TEST(Instances, GetCopiesOfLentMemoryAndOfAnotherStagesOutput) {
  Model model = chain(2, {.instances = 2}, [](int, auto) {});
  std::array<int, 1> in = {21};
  std::array<int, 1> out = {};
  Outcome outcome;
  const auto lend = [&](auto inputs, auto outputs) {
    inputs[0] = std::as_writable_bytes(std::span(in));
    outputs[0] = std::as_writable_bytes(std::span(out));
  };
  model.wait(model.submit({.prepare = lend}), outcome);
  EXPECT_FALSE(outcome.error);
  EXPECT_EQ(out[0], 84);
}

TEST(Instances, TakeOverTheJobsOfOneThatHangs) {
  const auto gate = std::make_shared<test::Gate>();
  Model model = chain(1, {.queue_depth = 4, .instances = 2, .device_timeout = 500ms},
                      [gate](int number, auto) {
                        if (number == 0) gate->pass();
                      });
  std::array<int, 12> answers = {};
  for (int i = 0; i < 12; ++i) model.submit(job(i, answers[i]));
  for (int i = 0; i < 12; ++i) {
    Outcome outcome;
    model.wait(i, outcome);
    EXPECT_EQ(outcome.error.has_value(), i == 0);
    EXPECT_EQ(answers[i], 2 * i);
  }
  gate->open();
}

TEST(Closing, CanStopWaitingAndGoOnLater) {
  test::Gate gate;
  int answer = 0;
  Model model = chain(1, {}, [&](int, auto) { gate.pass(); });
  model.submit(job(1, answer));
  gate.wait_for_arrivals(1);
  EXPECT_FALSE(model.close(1ms));
  EXPECT_ERROR(model.submit(job(2, answer)), "the model is closed");
  gate.open();
  EXPECT_TRUE(model.close(30s));
  EXPECT_EQ(model.in_flight(), 0);
}

}  // namespace
}  // namespace amble
