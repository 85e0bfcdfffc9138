#include "plan/witness.h"

#include <algorithm>
#include <cmath>

#include "base/element.h"
#include "base/limits.h"
#include "base/shape.h"
#include "plan/spec_json.h"

namespace amble::plan {
namespace {

using host::TensorSamples;
using json::Json;

constexpr const char* witness_index_file = "witness.json";
constexpr const char* witness_photo_file = "witness_photo.rgb";
constexpr const char* witness_samples_file = "witness_samples.bin";
constexpr std::size_t word_size = 4;

template <typename Number>
void append_words(std::string& bytes, ElementType type, const std::vector<Number>& numbers) {
  for (const Number number : numbers) {
    bytes.append(word_size, '\0');
    store_element(type, static_cast<double>(number),
                  reinterpret_cast<std::byte*>(&bytes[bytes.size() - word_size]));
  }
}

// Reads from the front of `bytes`. Errors point at `entry`.
template <typename Number>
std::vector<Number> take_words(std::string_view& bytes, ElementType type, std::size_t count,
                               const Json& entry) {
  if (bytes.size() < count * word_size) entry.reject("has more samples than are stored");
  std::vector<Number> numbers(count);
  for (Number& number : numbers) {
    const double word = load_element(type, reinterpret_cast<const std::byte*>(bytes.data()));
    if (!std::isfinite(word)) entry.reject("has a sample that is not finite");
    number = static_cast<Number>(word);
    bytes.remove_prefix(word_size);
  }
  return numbers;
}

TensorSamples take_samples(std::string_view& bytes, const Json& entry) {
  TensorSamples samples = {entry["name"].string(), entry["shape"].integers(1)};
  const std::int64_t elements = element_count(samples.shape, samples.name);
  const std::size_t count = entry["count"].integer(1, std::min<std::int64_t>(elements, 1 << 16));
  samples.indices = take_words<std::int64_t>(bytes, ElementType::int32, count, entry);
  const auto [first, last] = std::ranges::minmax(samples.indices);
  if (first < 0 || last >= elements) entry.reject("has a sample outside its shape");
  const auto take_forms = [&] {
    std::vector<std::vector<float>> forms(host::photo_forms.size());
    for (auto& values : forms) {
      values = take_words<float>(bytes, ElementType::float32, count, entry);
    }
    return forms;
  };
  samples.values = take_forms();
  if (entry["softmax"].boolean()) samples.after_softmax = take_forms();
  return samples;
}

}  // namespace

void store_witness(Plan& plan, const Witness& witness) {
  Json tensors = Json::array();
  std::string bytes;
  for (const TensorSamples& samples : witness.tensors) {
    tensors.push(Json::object({{"name", samples.name},
                               {"shape", samples.shape},
                               {"count", samples.indices.size()},
                               {"softmax", !samples.after_softmax.empty()}}));
    append_words(bytes, ElementType::int32, samples.indices);
    for (const auto& form : samples.values) append_words(bytes, ElementType::float32, form);
    for (const auto& form : samples.after_softmax) append_words(bytes, ElementType::float32, form);
  }
  const Json index = Json::object({{"width", witness.photo_size.width},
                                   {"height", witness.photo_size.height},
                                   {"preprocessing", preprocessing_to_json(witness.preprocessing)},
                                   {"tensors", tensors}});
  plan.files[witness_index_file] = index.dump();
  plan.files[witness_photo_file].assign(witness.photo.begin(), witness.photo.end());
  plan.files[witness_samples_file] = std::move(bytes);
}

std::optional<Witness> read_witness(const Plan& plan) {
  if (!plan.files.contains(witness_index_file)) return std::nullopt;
  const Json index = Json::parse(plan.files.at(witness_index_file),
                                 text("{} of model '{}'", witness_index_file, plan.name));
  const auto file = [&](const char* name) {
    return plan.files.contains(name) ? std::string_view(plan.files.at(name)) : std::string_view();
  };
  const std::int64_t width = index["width"].integer(1, limits::image_side);
  const std::int64_t height = index["height"].integer(1, limits::image_side);
  const std::string_view photo = file(witness_photo_file);
  if (std::ssize(photo) != 3 * width * height) index["width"].reject("does not fit the photo");
  Witness witness = {.photo_size = {static_cast<int>(width), static_cast<int>(height)},
                     .photo = {photo.begin(), photo.end()},
                     .preprocessing = preprocessing_from_json(index["preprocessing"])};
  std::string_view bytes = file(witness_samples_file);
  for (const Json& entry : index["tensors"].items()) {
    witness.tensors.push_back(take_samples(bytes, entry));
  }
  return witness;
}

}  // namespace amble::plan
