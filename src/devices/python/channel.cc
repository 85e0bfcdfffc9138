#include "devices/python/channel.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>

#include "base/error.h"
#include "plan/spec_json.h"

namespace amble::devices {
namespace {

[[noreturn]] void fail_ended() {
  fail(ErrorCode::device,
       "the Python process that Amble started has ended; see what it printed, or do the same "
       "from Python to find the cause");
}

// A message of one byte that has room for one descriptor.
struct DescriptorMessage {
  char byte = 0;
  iovec data = {&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control = {};
  msghdr header = {.msg_iov = &data,
                   .msg_iovlen = 1,
                   .msg_control = control.data(),
                   .msg_controllen = control.size()};
};

}  // namespace

std::pair<Channel, Channel> Channel::make_pair() {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail(ErrorCode::io, "cannot make a channel to Python: {}", std::strerror(errno));
  }
  return {Channel(ends[0]), Channel(ends[1])};
}

Channel::~Channel() {
  if (descriptor_ >= 0) close(descriptor_);
}

void Channel::send_bytes(Bytes bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (count <= 0) fail_ended();
    bytes = bytes.subspan(count);
  }
}

void Channel::receive_bytes(MutableBytes bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(recv(descriptor_, bytes.data(), bytes.size(), 0));
    if (count <= 0) fail_ended();
    bytes = bytes.subspan(count);
  }
}

void Channel::send_text(std::string_view message) const {
  const std::uint64_t size = message.size();
  send_bytes(std::as_bytes(std::span(&size, 1)));
  send_bytes(std::as_bytes(std::span(message)));
}

std::string Channel::receive_text() const {
  std::uint64_t size = 0;
  receive_bytes(std::as_writable_bytes(std::span(&size, 1)));
  std::string message(size, '\0');
  receive_bytes(std::as_writable_bytes(std::span(message)));
  return message;
}

void Channel::send_tensors(const std::vector<TensorSpec>& tensors) const {
  for (const TensorSpec& tensor : tensors) send_text(plan::spec_to_json(tensor).dump());
  send_text("");
}

std::vector<TensorSpec> Channel::receive_tensors() const {
  std::vector<TensorSpec> tensors;
  for (std::string next = receive_text(); !next.empty(); next = receive_text()) {
    tensors.push_back(plan::spec_from_json(json::Json::parse(next, "a device's tensor")));
  }
  return tensors;
}

void Channel::send_channel(const Channel& channel) const {
  DescriptorMessage message;
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(sizeof(int));
  std::memcpy(CMSG_DATA(rights), &channel.descriptor_, sizeof(int));
  if (TEMP_FAILURE_RETRY(sendmsg(descriptor_, &message.header, MSG_NOSIGNAL)) != 1) fail_ended();
}

std::optional<Channel> Channel::receive_channel() const {
  DescriptorMessage message;
  const ssize_t count = TEMP_FAILURE_RETRY(recvmsg(descriptor_, &message.header, MSG_CMSG_CLOEXEC));
  const cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  if (count != 1 || rights == nullptr) return std::nullopt;
  int descriptor = -1;
  std::memcpy(&descriptor, CMSG_DATA(rights), sizeof(int));
  return Channel(descriptor);
}

// An answer is empty for success. Otherwise it is the error's code in one byte, then its message.
bool Channel::answer(const std::function<void()>& action) const {
  std::string failure;
  try {
    action();
  } catch (const Error& error) {
    failure = static_cast<char>(error.code()) + std::string(error.what());
  } catch (const std::exception& error) {
    failure = static_cast<char>(ErrorCode::device) + std::string(error.what());
  }
  send_text(failure);
  return failure.empty();
}

void Channel::receive_answer() const {
  const std::string failure = receive_text();
  if (!failure.empty()) throw Error(static_cast<ErrorCode>(failure[0]), failure.substr(1));
}

bool Channel::has_more() const {
  char byte = 0;
  return TEMP_FAILURE_RETRY(recv(descriptor_, &byte, 1, MSG_PEEK)) == 1;
}

void Channel::finish() const {
  shutdown(descriptor_, SHUT_WR);
}

}  // namespace amble::devices
