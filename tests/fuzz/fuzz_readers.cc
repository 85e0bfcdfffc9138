// fuzz_readers [SECONDS [FIRST_SEED]]: feeds changed copies of the test files to each reader, and
// uses what it accepts. Anything but a result or an Error is a finding. Each input follows
// from its seed alone, so `fuzz_readers 0 SEED` repeats one and prints it.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <functional>
#include <random>

#include "base/files.h"
#include "package/axelera.h"
#include "package/fold.h"
#include "package/host_side.h"
#include "package/mpk_plan.h"
#include "package/package_format.h"
#include "package/transform.h"
#include "support/paths.h"

namespace amble {
namespace {

using Random = std::mt19937_64;
using Clock = std::chrono::steady_clock;

// Larger buffers are valid, but using them would only slow the search.
constexpr std::int64_t largest_buffer = 1 << 18;

constexpr std::array<std::string_view, 26> json_values = {
    "0",    "1",    "2",     "3",           "4",         "5",          "7",         "16",    "64",
    "-1",   "255",  "32768", "65537",       "536870912", "2147483647", "1e300",     "1e-46", "0.5",
    "null", "true", "\"\"",  "\"float32\"", "[]",        "[1]",        "[0, 0, 0]", "{}"};

// The end of the JSON value that starts at `begin`.
std::size_t value_end(const std::string& json, std::size_t begin) {
  int depth = 0;
  bool quoted = false;
  for (std::size_t i = begin; i < json.size(); ++i) {
    const char c = json[i];
    if (c == '"') quoted = !quoted;
    if (quoted) continue;
    if (c == '[' || c == '{') ++depth;
    if (depth == 0 && (c == ',' || c == ']' || c == '}')) return i;
    if (c == ']' || c == '}') --depth;
  }
  return json.size();
}

// Replaces a value by an awkward one, or by another from the same text.
void change_json(std::string& json, Random& random) {
  const auto pick = [&] {
    const std::size_t mark = json.find_first_of(":[,", random() % json.size());
    const std::size_t begin = mark == std::string::npos ? 0 : mark + 1;
    return std::pair{begin, value_end(json, begin) - begin};
  };
  const auto [other, other_length] = pick();
  const std::string value = random() % 4 == 0
                                ? json.substr(other, other_length)
                                : std::string(json_values[random() % json_values.size()]);
  const auto [begin, length] = pick();
  // After a comma in an object comes a key, which must stay for the text to remain JSON.
  const std::size_t key_end = json.substr(begin, length).find("\":");
  const bool is_member =
      key_end != std::string::npos && json[json.find_first_not_of(" \n", begin)] == '"';
  const std::size_t skip = is_member ? key_end + 2 : 0;
  json.replace(begin + skip, length - skip, value.empty() ? "0" : value);
}

void change_bytes(std::string& bytes, Random& random) {
  constexpr std::array<int, 8> awkward = {0, 1, 2, 3, 8, 127, 128, 255};
  bytes[random() % bytes.size()] =
      static_cast<char>(random() % 2 == 0 ? awkward[random() % 8] : random());
}

// Exactly as large as stated, so that the sanitizer sees any access past the end.
template <typename View>
std::vector<View> allocate(const Shape& sizes, std::vector<std::vector<std::byte>>& store) {
  std::vector<View> views;
  for (const std::int64_t size : sizes) {
    if (size > largest_buffer) fail(ErrorCode::limit, "too large to try");
    std::vector<std::byte>& buffer = store.emplace_back(size);
    for (std::int64_t i = 0; i < size; ++i) buffer[i] = static_cast<std::byte>(i * 37);
    views.emplace_back(buffer);
  }
  return views;
}

Shape sizes_of(const Plan& plan, const std::vector<std::string>& names) {
  Shape sizes;
  for (const std::string& name : names) sizes.push_back(buffer_size(plan.tensor(name)));
  return sizes;
}

void use(Plan plan) {
  check_plan(plan, "the plan");
  std::vector<std::vector<std::byte>> store;
  for (const Stage& stage : plan.stages) {
    if (stage.kind != StageKind::transform) continue;
    run_transform(stage, allocate<Bytes>(sizes_of(plan, stage.inputs), store),
                  allocate<MutableBytes>(sizes_of(plan, stage.outputs), store));
  }
  fold_transforms(plan);
  if (!plan.task) {
    plan_to_mpk(plan);
    return;
  }
  Decoder decoder = host_decoder(plan, plan.decoder_tensors());
  Results results;
  decoder.decode(allocate<Bytes>(decoder.buffer_sizes(), store), results, {.conf = 0.001f});
  decoder.explain();
  const std::vector<MutableBytes> inputs =
      allocate<MutableBytes>(sizes_of(plan, plan.inputs), store);
  const std::array<std::uint8_t, 12> pixels = {};
  Preprocessor preprocessor = host_preprocessor(plan);
  preprocessor.run({PixelFormat::rgb, {2, 2}, {pixels.data()}}, inputs[0]);
}

// The files of `model`, with one of them replaced.
FileSet with_file(const FileSet& model, const std::string& replaced, const std::string& bytes) {
  std::map<std::string, std::string> files;
  for (const std::string& name : model.names()) files[name] = model.read(name);
  files[replaced] = bytes;
  return FileSet::archive(make_zip({files.begin(), files.end()}), "model");
}

struct Target {
  const char* name;
  std::string seed;
  void (*change)(std::string&, Random&);
  std::function<void(const std::string&)> read;
};

std::vector<Target> targets() {
  const std::filesystem::path data = test::source_dir() / "tests/package/data";
  const std::string zip = read_file(data / "version1.amble");
  const FileSet package = FileSet::archive(zip, "model");
  const FileSet build = FileSet::folder(data / "tiny_build");
  const std::string mpk = read_file(data / "batch_mpk.json");
  const FileSet stages =
      FileSet::archive(package_bytes(read_mpk(with_file(build, "m", mpk), "m")), "model");
  const Plan plan = read_package(package);
  const auto manifest_of = [](const FileSet& files) {
    return [files](const std::string& text) {
      use(read_package(with_file(files, package_manifest, text)));
    };
  };
  return {
      {"archive", zip, change_bytes,
       [](const auto& bytes) { use(read_package(FileSet::archive(bytes, "model"))); }},
      {"package", package.read_json(package_manifest).dump(), change_json, manifest_of(package)},
      {"transforms", stages.read_json(package_manifest).dump(), change_json, manifest_of(stages)},
      {"axelera", build.read("manifest.json"), change_json,
       [build](const auto& text) { use(read_axelera(with_file(build, "m", text), "m")); }},
      {"mpk", mpk, change_json,
       [build](const auto& text) { use(read_mpk(with_file(build, "m", text), "m")); }},
      {"task", build.read("task.json"), change_bytes,
       [plan](const auto& text) {
         Plan changed = plan;
         changed.task = parse_task(text);
         use(changed);
       }},
      {"row program", plan.row_program, change_bytes, [plan](const auto& bytes) {
         Plan changed = plan;
         changed.row_program = bytes;
         use(changed);
       }}};
}

// Empty if the reader behaved.
std::string try_input(const Target& target, const std::string& input) {
  const Clock::time_point start = Clock::now();
  try {
    target.read(input);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::internal) return error.what();
  } catch (const std::exception& error) {
    return error.what();
  }
  return Clock::now() - start > std::chrono::seconds(5) ? "it took over 5 seconds" : "";
}

}  // namespace
}  // namespace amble

int main(int argc, char** argv) {
  using namespace amble;
  const std::chrono::seconds duration(argc > 1 ? std::stoi(argv[1]) : 60);
  const std::uint64_t first = argc > 2 ? std::stoull(argv[2]) : std::random_device{}();
  const std::vector<Target> all = targets();
  const Clock::time_point end = Clock::now() + duration;
  int findings = 0;
  std::uint64_t seed = first;
  do {
    Random random(seed);
    const Target& target = all[seed % all.size()];
    std::string input = target.seed;
    for (int changes = 1 + random() % 3; changes > 0; --changes) target.change(input, random);
    // A sanitizer ends the process, so the seed is shown beforehand.
    std::fprintf(stderr, "%s", text("seed {}\r", seed).c_str());
    if (duration.count() == 0) std::fwrite(input.data(), 1, input.size(), stdout);
    std::fflush(stdout);
    if (const std::string finding = try_input(target, input); !finding.empty()) {
      std::puts(text("seed {}, {}: {}", seed, target.name, finding).c_str());
      ++findings;
    }
    ++seed;
  } while (Clock::now() < end);
  std::puts(text("{} inputs from seed {}, {} findings", seed - first, first, findings).c_str());
  return findings == 0 ? 0 : 1;
}
