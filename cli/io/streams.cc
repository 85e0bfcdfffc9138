#include "cli/io/streams.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace amble::cli {

Streams::Streams(const std::vector<Input>& inputs, const StreamOptions& options)
    : group_{.options = options, .is_one_input = inputs.size() == 1} {
  const std::scoped_lock lock(group_.mutex);
  for (const Input& input : inputs) {
    if (input.is_stream()) streams_.emplace_back(input, group_);
  }
  group_.hopeful = static_cast<int>(streams_.size());
  taken_.resize(streams_.size());
}

void Streams::start() {
  const std::scoped_lock lock(group_.mutex);
  group_.started = true;
  group_.changed.notify_all();
}

void Streams::stop() {
  std::unique_lock lock(group_.mutex);
  group_.stopping = true;
  group_.changed.notify_all();
  group_.changed.wait(lock, [this] { return threads_ended(); });
}

std::optional<Frame> Streams::take() {
  const std::scoped_lock lock(group_.mutex);
  for (std::size_t tried = 0; tried < streams_.size(); ++tried) {
    const std::size_t place = std::exchange(turn_, (turn_ + 1) % streams_.size());
    Stream::Status& status = streams_[place].status();
    if (status.queue.empty()) continue;
    Frame frame = std::move(status.queue.front());
    status.queue.pop_front();
    frame.dropped = status.dropped;
    ++taken_[place];
    group_.changed.notify_all();
    return frame;
  }
  return std::nullopt;
}

void Streams::wait(std::chrono::milliseconds timeout) {
  std::unique_lock lock(group_.mutex);
  group_.changed.wait_for(lock, timeout, [this] { return has_frame() || threads_ended(); });
}

bool Streams::ended() {
  const std::scoped_lock lock(group_.mutex);
  return threads_ended() && !has_frame();
}

bool Streams::has_frame() {
  return std::ranges::any_of(streams_, [](Stream& each) { return !each.status().queue.empty(); });
}

bool Streams::threads_ended() {
  return std::ranges::all_of(streams_, [](Stream& each) { return each.status().ended; });
}

void Streams::report() {
  int failed = 0;
  for (Stream& stream : streams_) {
    const Stream::Status& status = stream.status();
    const std::int64_t taken = taken_[stream.input().stream];
    const std::string losses =
        status.losses == 1 ? ", lost once" : text(", lost {} times", status.losses);
    if (taken > 0) {
      note("{}: {} run, {} dropped{}", stream.input().stream_name(),
           taken == 1 ? "1 frame" : text("{} frames", taken), status.dropped,
           status.losses == 0 ? "" : losses);
    }
    if (status.error.empty()) continue;
    if (group_.is_one_input) throw Error(ErrorCode::io, status.error);
    ++failed;
  }
  if (failed > 0) {
    fail(ErrorCode::io, "{} of {} streams could not be read", failed, streams_.size());
  }
}

}  // namespace amble::cli
