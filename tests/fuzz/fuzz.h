#pragma once

#include <functional>
#include <random>
#include <string>
#include <vector>

#include "amble/decoder.h"

namespace amble::fuzz {

using Random = std::mt19937_64;

/// Replaces a value by an awkward one, or by another from the same text.
void change_json(std::string& json, Random& random);
/// The same for a number or a name in any text.
void change_words(std::string& source, Random& random);
void change_bytes(std::string& bytes, Random& random);

/// A reader, with a sound input for it and the way to change that.
struct Subject {
  const char* name;
  std::string sound_input;
  void (*change)(std::string&, Random&);
  std::function<void(const std::string&)> read;
};

/// The readers of amble::host, and those that need ONNX or belong to the command.
std::vector<Subject> host_subjects();
std::vector<Subject> compiler_subjects();

/// Buffers of exactly the stated sizes, so that the sanitizer sees any access past an end.
class Buffers {
 public:
  explicit Buffers(const Shape& sizes);

  std::vector<Bytes> readable() const { return {memory_.begin(), memory_.end()}; }
  std::vector<MutableBytes> writable() { return {memory_.begin(), memory_.end()}; }

 private:
  std::vector<std::vector<std::byte>> memory_;
};

/// Decodes one frame of arbitrary bytes.
void use(Decoder decoder);

}  // namespace amble::fuzz
