#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "amble/tensor.h"

// How Amble talks to the process that holds a device written in Python.
//
// That process gets a control channel as `control_descriptor`. It sends an empty text to show that
// it has started, and then answers with the device's name. Each instance of a program has a channel
// of its own, which is passed over the control channel:
//
//   load  name, format, bytes, inputs, outputs  ->  an answer, the device's inputs and outputs
//   run   an empty text, the input buffers      ->  an answer, the output buffers
//
// Ending a channel unloads its instance, and ending the control channel ends the process.
namespace amble::devices {

inline constexpr int control_descriptor = 3;

/// One end of a pair of connected sockets. Sending and receiving throw if the other end is gone.
class AMBLE_INTERNAL Channel {
 public:
  static std::pair<Channel, Channel> make_pair();

  /// Takes over the descriptor.
  explicit Channel(int descriptor) : descriptor_(descriptor) {}
  Channel(Channel&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  Channel& operator=(Channel&&) = delete;
  ~Channel();

  int descriptor() const { return descriptor_; }

  void send_bytes(Bytes bytes) const;
  void receive_bytes(MutableBytes bytes) const;
  void send_text(std::string_view message) const;
  std::string receive_text() const;
  void send_tensors(const std::vector<TensorSpec>& tensors) const;
  std::vector<TensorSpec> receive_tensors() const;
  void send_channel(const Channel& channel) const;
  /// Nothing if the other end has finished.
  std::optional<Channel> receive_channel() const;

  /// Tells the other end whether `action` threw, and what. Returns true if it did not.
  bool answer(const std::function<void()>& action) const;
  /// Throws what the other end's action threw.
  void receive_answer() const;

  /// Waits until there is something to receive. False if the other end has finished.
  bool has_more() const;
  /// Says that nothing more will be sent.
  void finish() const;

 private:
  int descriptor_;
};

}  // namespace amble::devices
