// How jobs queue, end and fail. Each job carries one number, which the device doubles.

#include <gtest/gtest.h>

#include <cstring>
#include <map>
#include <set>
#include <thread>

#include "runtime/assemble.h"
#include "support/errors.h"
#include "support/mock_device.h"

namespace amble {
namespace {

using namespace std::chrono_literals;
using test::Gate;
using test::MockDevice;

int number_in(Bytes buffer) {
  int number = 0;
  std::memcpy(&number, buffer.data(), sizeof(number));
  return number;
}

void store(int number, MutableBytes buffer) {
  std::memcpy(buffer.data(), &number, sizeof(number));
}

// `before` sees each number on the device's thread.
std::shared_ptr<MockDevice> doubler(const std::function<void(int)>& before = [](int) {}) {
  return std::make_shared<MockDevice>([before](const Program&, auto inputs, auto outputs) {
    before(number_in(inputs[0]));
    store(2 * number_in(inputs[0]), outputs[0]);
  });
}

Model model_on(const std::shared_ptr<Device>& device, const RunOptions& options = {}) {
  plan::Plan plan = {.tensors = {{"x", ElementType::int32, {1}}, {"y", ElementType::int32, {1}}},
                     .inputs = {"x"},
                     .outputs = {"y"},
                     .stages = {{.name = "core", .inputs = {"x"}, .outputs = {"y"}}}};
  return runtime::assemble_model({std::move(plan), device}, options);
}

// A job that fails if the device's answer is not that for its own number.
Request job(int number, std::function<void(Outcome&)> on_done = nullptr) {
  return {.tag = static_cast<std::uint64_t>(number),
          .prepare = [number](auto inputs, auto) { store(number, inputs[0]); },
          .on_buffers = [number](auto outputs) { EXPECT_EQ(number_in(outputs[0]), 2 * number); },
          .on_done = std::move(on_done)};
}

std::optional<ErrorCode> ending_of(Model& model, JobId id) {
  Outcome outcome;
  EXPECT_TRUE(model.wait(id, outcome));
  return outcome.error ? std::optional(outcome.error->code()) : std::nullopt;
}

// Counts how often each tag ends, and how.
class Ledger {
 public:
  std::function<void(Outcome&)> callback() {
    return [this](Outcome& outcome) {
      const std::lock_guard lock(mutex_);
      tags.insert(outcome.tag);
      if (outcome.error) ++errors[outcome.error->code()];
    };
  }

  void expect_each_once(std::size_t count) const {
    EXPECT_EQ(tags.size(), count);
    EXPECT_EQ(std::set(tags.begin(), tags.end()).size(), count);
  }

  std::multiset<std::uint64_t> tags;
  std::map<ErrorCode, int> errors;

 private:
  std::mutex mutex_;
};

TEST(Queue, KeepsOutcomesForWaitsInAnyOrder) {
  Model model = model_on(doubler());
  for (int i = 0; i < 20; ++i) EXPECT_EQ(model.submit(job(100 + i)), i);
  Outcome outcome;
  for (int i = 19; i >= 0; --i) {
    ASSERT_TRUE(model.wait(i, outcome));
    EXPECT_EQ(outcome.tag, 100 + i);
    EXPECT_FALSE(outcome.error);
    ASSERT_EQ(outcome.times.size(), model.stages().size());
    EXPECT_LE(outcome.times[0].end, outcome.times[1].begin);
  }
  EXPECT_ERROR(model.wait(3, outcome), "there is no job 3");
  EXPECT_ERROR(model.wait(77, outcome), "there is no job 77");
  EXPECT_FALSE(model.wait_any(outcome));
}

TEST(Queue, WaitsReturnWhenTheirTimeRunsOut) {
  Gate gate;
  Model model = model_on(doubler([&](int) { gate.pass(); }));
  const JobId id = model.submit(job(1));
  Outcome outcome;
  for (const auto timeout : {0ms, 2ms}) {
    EXPECT_FALSE(model.wait(id, outcome, timeout));
    EXPECT_FALSE(model.wait_any(outcome, timeout));
    EXPECT_FALSE(model.drain(timeout));
  }
  EXPECT_EQ(model.in_flight(), 1);
  gate.open();
  EXPECT_TRUE(model.wait_any(outcome, std::chrono::nanoseconds::max()));
  EXPECT_EQ(outcome.id, id);
}

TEST(Queue, StagesOfDifferentJobsOverlap) {
  Gate device;
  Gate decoder;
  Model model = model_on(doubler([&](int number) {
    if (number == 1) device.pass();
  }));
  Request first = job(0);
  first.on_buffers = [&](auto) { decoder.pass(); };
  model.submit(first);
  model.submit(job(1));
  decoder.wait_for_arrivals(1);
  device.wait_for_arrivals(1);
  model.submit(job(2));
  EXPECT_EQ(model.in_flight(), 3);
  device.open();
  decoder.open();
  model.drain();
}

TEST(Queue, InstancesRunSideBySide) {
  Gate gate;
  Model model = model_on(doubler([&](int) { gate.pass(); }), {.instances = 3});
  for (int i = 0; i < 3; ++i) model.submit(job(i));
  gate.wait_for_arrivals(3);
  gate.open();
  std::set<int> threads;
  for (Outcome outcome; model.wait_any(outcome);) threads.insert(outcome.times[1].thread);
  EXPECT_EQ(threads, (std::set{0, 1, 2}));
}

TEST(Queue, RefusesWhenFull) {
  Gate gate;
  Model model = model_on(doubler([&](int) { gate.pass(); }), {2, WhenFull::refuse});
  model.submit(job(0));
  model.submit(job(1));
  EXPECT_ERROR(model.submit(job(2)), "2 jobs are in flight");
  gate.open();
  model.drain();
  EXPECT_EQ(ending_of(model, model.submit(job(2))), std::nullopt);
}

TEST(Queue, StopsWaitingForRoomAtTheRequestsTimeout) {
  for (const WhenFull policy : {WhenFull::block, WhenFull::drop_oldest}) {
    Gate gate;
    Model model = model_on(doubler([&](int) { gate.pass(); }), {1, policy});
    model.submit(job(0));
    gate.wait_for_arrivals(1);
    Request request = job(1);
    request.room_timeout = 1ms;
    EXPECT_ERROR(model.submit(request), "1 jobs are in flight");
    gate.open();
    request.room_timeout = std::chrono::nanoseconds::max();
    EXPECT_EQ(model.submit(request), 1);
  }
}

TEST(Queue, DropsTheOldestJobThatHasNotStarted) {
  Gate gate;
  Model model = model_on(doubler([&](int) { gate.pass(); }), {3, WhenFull::drop_oldest});
  model.submit(job(0));
  gate.wait_for_arrivals(1);
  for (int i = 1; i < 6; ++i) model.submit(job(i));
  gate.open();
  for (const JobId kept : {0, 4, 5}) EXPECT_EQ(ending_of(model, kept), std::nullopt);
  for (const JobId dropped : {1, 2, 3}) EXPECT_EQ(ending_of(model, dropped), ErrorCode::queue_full);
}

TEST(Queue, FastProducersNeverPassTheDepthAndLoseNoJob) {
  for (const WhenFull policy : {WhenFull::block, WhenFull::drop_oldest}) {
    const auto device = doubler([](int) { std::this_thread::sleep_for(50us); });
    Ledger ledger;
    Model model = model_on(device, {4, policy, 2, 2});
    std::vector<std::jthread> producers;
    producers.reserve(4);
    for (int p = 0; p < 4; ++p) {
      producers.emplace_back([&, p] {
        for (int i = 0; i < 200; ++i) {
          model.submit(job(p * 200 + i, ledger.callback()));
          EXPECT_LE(model.in_flight(), 4);
        }
      });
    }
    producers.clear();
    model.drain();
    ledger.expect_each_once(800);
    EXPECT_EQ(ledger.errors.empty(), policy == WhenFull::block);
    EXPECT_EQ(device->counts->buffers, 4 * 2);
  }
}

TEST(Queue, ManyThreadsEachGetTheirOwnJobs) {
  Model model = model_on(doubler(), {.queue_depth = 3, .instances = 2});
  std::vector<std::jthread> callers;
  callers.reserve(6);
  for (int c = 0; c < 6; ++c) {
    callers.emplace_back([&, c] {
      Outcome outcome;
      for (int i = 0; i < 100; ++i) {
        model.wait(model.submit(job(c * 100 + i)), outcome);
        EXPECT_EQ(outcome.tag, c * 100 + i);
      }
    });
  }
}

TEST(Queue, SurvivesAFaultInEachDeviceCall) {
  constexpr int jobs = 8;
  constexpr int setup_calls = 2 + 3 * 2;  // Two instances, and three jobs' two buffers.
  for (int call = 0; call < setup_calls + jobs; ++call) {
    SCOPED_TRACE(call);
    const auto device = doubler();
    device->counts->failing_call = call;
    const auto run = [&] {
      Model model = model_on(device, {.queue_depth = 3, .instances = 2});
      for (int i = 0; i < jobs; ++i) model.submit(job(i));
      std::multiset<std::optional<ErrorCode>> endings;
      for (int i = 0; i < jobs; ++i) endings.insert(ending_of(model, i));
      EXPECT_EQ(endings.count(ErrorCode::device), 1);
      EXPECT_EQ(endings.count(std::nullopt), jobs - 1);
    };
    if (call < setup_calls) {
      EXPECT_THROW(run(), std::runtime_error);
    } else {
      run();
    }
    EXPECT_EQ(device->counts->buffers, 0);
    EXPECT_EQ(device->counts->programs, 0);
  }
}

TEST(Queue, ADeviceMayThrowAnything) {
  Model model = model_on(doubler([](int number) {
    if (number == 0) throw 7;
  }));
  EXPECT_EQ(ending_of(model, model.submit(job(0))), ErrorCode::device);
  EXPECT_EQ(ending_of(model, model.submit(job(1))), std::nullopt);
}

TEST(Queue, AFailedSubmitLeavesNoJob) {
  Model model = model_on(doubler(), {.queue_depth = 1});
  EXPECT_ERROR(model.submit({}), "the model has 1 inputs");
  EXPECT_EQ(model.in_flight(), 0);
  EXPECT_EQ(ending_of(model, model.submit(job(1))), std::nullopt);
}

TEST(Queue, AThrowingCallbackIsAWarning) {
  const test::Messages messages;
  Model model = model_on(doubler());
  model.submit(job(1, [](Outcome&) { throw std::runtime_error("oops"); }));
  model.drain();
  EXPECT_EQ(messages.text(), "a job's callback threw: oops\n");
}

TEST(Queue, AHungDeviceTimesOutAndKeepsItsBuffersPastShutdown) {
  const auto gate = std::make_shared<Gate>();
  const auto device = doubler([gate](int) { gate->pass(); });
  {
    Model model = model_on(device, {.queue_depth = 2, .device_timeout = 20ms});
    for (int i = 0; i < 5; ++i) model.submit(job(i));
    for (int i = 0; i < 5; ++i) EXPECT_EQ(ending_of(model, i), ErrorCode::timeout);
  }
  EXPECT_GT(device->counts->buffers, 0);
  gate->open();
  while (device->counts->buffers + device->counts->programs > 0) std::this_thread::sleep_for(1ms);
}

TEST(Queue, OtherInstancesCarryOnWithoutTheHungOnesBuffers) {
  const auto gate = std::make_shared<Gate>();
  Model model = model_on(doubler([gate](int number) {
                           if (number == 0) gate->pass();
                         }),
                         {.queue_depth = 1, .instances = 2, .device_timeout = 500ms});
  std::vector<const std::byte*> used;
  const auto run = [&](int number) {
    Request request = job(number);
    request.prepare = [&](auto inputs, auto outputs) {
      store(number, inputs[0]);
      used.push_back(outputs[0].data());
    };
    return ending_of(model, model.submit(request));
  };
  EXPECT_EQ(run(0), ErrorCode::timeout);
  for (int i = 1; i < 4; ++i) EXPECT_EQ(run(i), std::nullopt);
  EXPECT_EQ(std::ranges::count(used, used[0]), 1);
  gate->open();
  EXPECT_EQ(run(4), std::nullopt);
}

TEST(Queue, CloseEndsEveryJobEvenIfTheDeviceHangs) {
  const auto gate = std::make_shared<Gate>();
  Ledger ledger;
  Model model = model_on(doubler([gate](int) { gate->pass(); }), {.device_timeout = 500ms});
  for (int i = 0; i < 4; ++i) model.submit(job(i, ledger.callback()));
  gate->wait_for_arrivals(1);
  std::jthread blocked([&] { EXPECT_ERROR(model.submit(job(4)), "the model is closed"); });
  model.close();
  ledger.expect_each_once(4);
  EXPECT_EQ(ledger.errors,
            (std::map<ErrorCode, int>{{ErrorCode::timeout, 1}, {ErrorCode::cancelled, 3}}));
  gate->open();
}

TEST(Queue, ClosingFromATimeoutsCallbackEndsTheOtherHungJobs) {
  const auto gate = std::make_shared<Gate>();
  Gate submitted;
  Model model =
      model_on(doubler([gate](int) { gate->pass(); }), {.instances = 2, .device_timeout = 20ms});
  model.submit(job(0, [&](Outcome&) {
    submitted.pass();
    model.close();
  }));
  const JobId other = model.submit(job(1));
  gate->wait_for_arrivals(2);
  submitted.open();
  Outcome outcome;
  EXPECT_TRUE(model.wait(other, outcome, 30s));
  EXPECT_TRUE(outcome.error && outcome.error->code() == ErrorCode::timeout);
  model.close();
  gate->open();
}

TEST(Queue, CloseWaitsForACallbackThatClosedFirst) {
  Gate closed;
  std::atomic<bool> returned = false;
  Model model = model_on(doubler());
  closed.open();
  model.submit(job(0, [&](Outcome&) {
    model.close();
    closed.pass();
    std::this_thread::sleep_for(20ms);
    returned = true;
  }));
  closed.wait_for_arrivals(1);
  model.close();
  EXPECT_TRUE(returned);
}

TEST(Queue, FailingToReplaceAHungCallsBuffersStrandsNoSubmitter) {
  const auto gate = std::make_shared<Gate>();
  const auto device = doubler([gate](int) { gate->pass(); });
  Model model = model_on(device, {.queue_depth = 1, .device_timeout = 50ms});
  device->counts->failing_call = device->counts->calls + 1;  // The allocation after the run.
  model.submit(job(0));
  gate->wait_for_arrivals(1);
  std::atomic<int> refused = 0;
  const auto submit = [&] {
    try {
      model.submit(job(1));
    } catch (const std::runtime_error&) {
      ++refused;
    }
  };
  std::jthread second(submit);
  submit();
  second.join();
  EXPECT_EQ(refused, 1);
  gate->open();
}

TEST(Queue, ACallbackMayDropTheLastReferenceToTheModel) {
  const auto device = doubler();
  const auto gate = std::make_shared<Gate>();
  auto model = std::make_shared<Model>(model_on(device));
  model->submit(job(1, [model, gate](Outcome&) { gate->pass(); }));
  model.reset();
  gate->open();
  while (device->counts->buffers > 0) std::this_thread::sleep_for(1ms);
  EXPECT_EQ(device->counts->calls, 1 + 4 * 2 + 1);
}

TEST(Queue, RefusesOptionsOutOfRange) {
  EXPECT_ERROR(model_on(doubler(), {.queue_depth = 0}), "queue_depth is 0");
  EXPECT_ERROR(model_on(doubler(), {.instances = -1}), "instances is -1");
  EXPECT_ERROR(model_on(doubler(), {.device_timeout = 0ms}), "device_timeout");
  EXPECT_ERROR(model_on(nullptr), "stage 'core' runs on a device");
}

}  // namespace
}  // namespace amble
