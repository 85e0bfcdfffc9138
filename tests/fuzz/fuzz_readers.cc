// fuzz_readers [SECONDS [FIRST_SEED]]: feeds changed copies of the test files to each reader, and
// uses what it accepts. Anything but a result or an Error is a finding. Each input follows
// from its seed alone, so `fuzz_readers 0 SEED` repeats one and prints it.

#include <chrono>
#include <cstdio>

#include "base/error.h"
#include "fuzz/fuzz.h"

namespace amble::fuzz {
namespace {

using Clock = std::chrono::steady_clock;

// Larger buffers are valid, but using them would only slow the search.
constexpr std::int64_t largest_buffer = 1 << 18;

// Empty if the reader behaved.
std::string try_input(const Subject& subject, const std::string& input) {
  const Clock::time_point start = Clock::now();
  try {
    subject.read(input);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::internal) return error.what();
  } catch (const std::exception& error) {
    return error.what();
  }
  return Clock::now() - start > std::chrono::seconds(5) ? "it took over 5 seconds" : "";
}

}  // namespace

Buffers::Buffers(const Shape& sizes) {
  for (const std::int64_t size : sizes) {
    if (size > largest_buffer) fail(ErrorCode::limit, "too large to try");
    std::vector<std::byte>& buffer = memory_.emplace_back(size);
    for (std::int64_t i = 0; i < size; ++i) buffer[i] = static_cast<std::byte>(i * 37);
  }
}

void use(Decoder decoder) {
  const Buffers buffers(decoder.buffer_sizes());
  Results results;
  decoder.decode(buffers.readable(), results, {.conf = 0.001f});
  decoder.explain();
}

}  // namespace amble::fuzz

int main(int argc, char** argv) {
  using namespace amble;
  using namespace amble::fuzz;
  const std::chrono::seconds duration(argc > 1 ? std::stoi(argv[1]) : 60);
  const std::uint64_t first = argc > 2 ? std::stoull(argv[2]) : std::random_device{}();
  std::vector<Subject> all = host_subjects();
  for (Subject& subject : compiler_subjects()) all.push_back(std::move(subject));
  const Clock::time_point end = Clock::now() + duration;
  int findings = 0;
  std::uint64_t seed = first;
  do {
    Random random(seed);
    const Subject& subject = all[seed % all.size()];
    std::string input = subject.sound_input;
    for (int changes = 1 + random() % 3; changes > 0; --changes) subject.change(input, random);
    // A sanitizer ends the process, so the seed is shown beforehand.
    std::fprintf(stderr, "%s", text("seed {}\r", seed).c_str());
    if (duration.count() == 0) std::fwrite(input.data(), 1, input.size(), stdout);
    std::fflush(stdout);
    if (const std::string finding = try_input(subject, input); !finding.empty()) {
      std::puts(text("seed {}, {}: {}", seed, subject.name, finding).c_str());
      ++findings;
    }
    ++seed;
  } while (Clock::now() < end);
  std::puts(text("{} inputs from seed {}, {} findings", seed - first, first, findings).c_str());
  return findings == 0 ? 0 : 1;
}
