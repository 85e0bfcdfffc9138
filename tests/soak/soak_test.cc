// Long runs that show memory staying flat. `./dev soak` runs them, and CI runs a fifth of each.

#include <gtest/gtest.h>
#include <malloc.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <fstream>

#include "amble/model.h"
#include "formats/amble/package_format.h"
#include "support/paths.h"
#include "support/tile_detector.h"

static std::atomic<std::int64_t> allocations;

// The standard operator delete calls free, so it needs no replacement.
void* operator new(std::size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}

namespace amble {
namespace {

struct Memory {
  std::int64_t heap = 0;
  std::int64_t resident = 0;
};

Memory memory_in_use() {
  malloc_trim(0);
  std::int64_t mapped_pages = 0;
  std::int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  const struct mallinfo2 heap = mallinfo2();
  return {static_cast<std::int64_t>(heap.uordblks + heap.hblkhd), resident_pages * getpagesize()};
}

// Does `step` a tenth of `count` times to warm up, then `count` times or a share of that.
void expect_flat_memory(int count, const std::function<void()>& step) {
  const int share = std::getenv("AMBLE_SOAK_SHORT") != nullptr ? 5 : 1;
  for (int i = 0; i < count / 10; ++i) step();
  const Memory before = memory_in_use();
  for (int i = 0; i < count / share; ++i) step();
  const Memory after = memory_in_use();
  std::cout << "heap " << before.heap << " -> " << after.heap << " bytes, resident "
            << before.resident << " -> " << after.resident << " bytes\n";
  EXPECT_LT(after.heap - before.heap, 30'000);  // Under one smallest block for each of 1,000 steps.
  EXPECT_LT(after.resident - before.resident, 1'000'000);
}

class Soak : public testing::Test {
 protected:
  Soak() { formats::write_package(test::tile_detector(), package); }

  test::ScratchDir scratch;
  std::filesystem::path package = scratch / "tiles.amble";
};

TEST_F(Soak, AHundredThousandFrames) {
  Model model = load_model(package);
  const Request request = {.images = {test::green_corner()}};
  for (int i = 0; i < 3; ++i) model.submit(request);
  Outcome outcome;
  expect_flat_memory(100'000, [&] {
    model.submit(request);
    model.wait_any(outcome);
    ASSERT_EQ(outcome.results.at(0).boxes.size(), 1);
  });
}

TEST_F(Soak, AWarmJobAllocatesNothing) {
  // ONNX Runtime allocates, so this device only writes the highest code everywhere.
  const auto device = make_device("constant", [](const Program&, auto, auto outputs) {
    std::ranges::fill(outputs[0], std::byte{127});
  });
  Model model = load_model(package, device);
  const Request request = {.images = {test::green_corner()}};
  Outcome outcome;
  const auto run = [&](int jobs) {
    for (int i = 0; i < jobs; ++i) model.wait(model.submit(request), outcome);
  };
  run(10);
  const std::int64_t before = allocations;
  run(1000);
  EXPECT_EQ(allocations - before, 0);
  EXPECT_GT(before, 0);
  EXPECT_EQ(outcome.results.at(0).boxes.size(), 6);
}

TEST_F(Soak, AThousandLoadsAndUnloads) {
  expect_flat_memory(1000, [&] {
    Model model = load_model(package);
    ASSERT_EQ(model.run(test::green_corner()).boxes.size(), 1);
    model.submit({.images = {test::green_corner()}});  // Left for the destructor to end.
  });
}

}  // namespace
}  // namespace amble
