#include "cli/io/stream.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "cli/io/pipe.h"
#include "cli/io/video.h"

namespace amble::cli {
namespace {

using Seconds = std::chrono::duration<double>;

// Enough to ride out a hiccup, and few enough that no frame grows stale.
constexpr std::size_t queued_frames = 4;
// The pause between tries to open a stream doubles from the first to the longest.
constexpr Seconds first_pause{0.25};
constexpr Seconds longest_pause{4};
// A stream whose times run further than this ahead of the clock in one step has had them reset.
constexpr double longest_leap = 10;

}  // namespace

Stream::Stream(const Input& input, StreamGroup& group)
    : input_(input), group_(group), thread_([this] { run(); }) {}

void Stream::run() {
  try {
    input_.kind == InputKind::pipe ? play_pipe() : play_and_reopen();
  } catch (const std::exception& error) {
    set_error(text("cannot read {}: {}", input_.stream_name(), error.what()));
  }
  const std::scoped_lock lock(group_.mutex);
  status_.ended = true;
  group_.changed.notify_all();
  if (frames_ == 0 && status_.error.empty()) {
    status_.error = text("{} gave no frame before the run ended", input_.stream_name());
  }
  // A run that stops before it starts has failed for a reason of its own.
  const bool is_news = !group_.is_one_input && (group_.started || !group_.stopping);
  if (is_news && !status_.error.empty()) warn("{}", status_.error);
}

void Stream::play_pipe() {
  const Pipe pipe(input_.path);
  // This runs while the model loads, before a live writer has a backlog to send at once.
  is_live_ = pipe.is_live([this] { return group_.stopping.load(); });
  const std::string failure = play(pipe.source());
  if (frames_ == 0 && !group_.stopping) fail_to_start(failure);
}

void Stream::play_and_reopen() {
  Seconds pause = first_pause;
  for (bool first_try = true;; first_try = false) {
    const std::int64_t frames_before = frames_;
    const std::string failure = play(stream_source(input_, group_.options));
    if (frames_ == 0 && !group_.stopping) fail_to_start(failure);
    if (group_.stopping || !is_live_) return;

    std::unique_lock lock(group_.mutex);
    if (frames_ > frames_before) pause = first_pause;
    if (frames_ == 0) {
      // One camera that is off does not stop the others. If none answers, the fault is likely here.
      if (first_try) --group_.hopeful;
      if (group_.hopeful == 0 || is_refusal(failure)) return;
      if (first_try) warn("cannot open {} yet: {}; trying again", input_.stream_name(), failure);
    } else if (!is_lost_) {
      ++status_.losses;
      warn("lost {}: {}; opening it again", input_.stream_name(), failure);
    }
    is_lost_ = true;
    const auto is_over = [this] { return group_.stopping || group_.hopeful == 0; };
    if (group_.changed.wait_for(lock, pause, is_over)) return;
    pause = std::min(pause * 2, longest_pause);
  }
}

// Reads the source until it ends, and returns why it did.
std::string Stream::play(VideoSource source) {
  {
    std::unique_lock lock(group_.mutex);
    group_.changed.wait(lock, [this] { return group_.started || group_.stopping; });
    if (group_.stopping) return "the run has ended";
  }
  // A pipe cannot be opened again, so it may stall for as long as it likes.
  const bool can_stall = input_.kind != InputKind::pipe;
  const Seconds patience = group_.options.stall_timeout;
  std::optional<Clock::time_point> waiting_since;
  bool stalled = false;
  source.give_up = [&] {
    if (!waiting_since) waiting_since = Clock::now();
    stalled = stalled || (can_stall && Clock::now() - *waiting_since > patience);
    return stalled || group_.stopping;
  };
  source.low_delay = is_live_;
  // FFmpeg would otherwise study up to five seconds of the stream before it gave a frame.
  if (is_live_) source.options["analyzeduration"] = "500000";

  const Clock::time_point opened = Clock::now();
  Video video(input_, std::move(source));
  if (input_.kind == InputKind::address && frames_ == 0) is_live_ = !is_recording(video.state());
  std::optional<double> previous_time;
  while (!group_.stopping) {
    waiting_since.reset();
    std::optional<Frame> frame = video.read();
    if (!frame) break;
    std::optional<double> step;
    if (previous_time && video.has_times()) step = frame->time - *previous_time;
    previous_time = video.has_times() ? std::optional(frame->time) : std::nullopt;
    stamp(*frame, step);
    const Seconds mean_step = (Clock::now() - opened) / video.frames_read();
    push(std::move(*frame), step.value_or(mean_step.count()));
  }
  if (stalled && !is_live_) set_error(text("{} stalled before its end", input_.stream_name()));
  if (stalled) return text("no frame came for {:g} s", patience.count());
  if (!is_live_ && !group_.stopping && frames_ > 0) set_error(video.damage());
  if (!video.state().failure.empty()) return video.state().failure;
  return frames_ == 0 ? "it holds no video" : "it ended";
}

// `step` is the time since the previous frame, if the stream states it.
void Stream::stamp(Frame& frame, std::optional<double> step) {
  if (frames_ == 0) {
    const std::scoped_lock lock(group_.mutex);
    status_.error.clear();
    if (is_lost_) ++group_.hopeful;
  }
  if (std::exchange(is_lost_, false)) note("{} is running", input_.stream_name());
  const Clock::time_point now = Clock::now();
  frame.clock = Seconds(std::chrono::system_clock::now().time_since_epoch()).count();
  // A live stream's numbers and times go on from where it was lost.
  const double gap = frames_ == 0 ? 0 : Seconds(now - arrival_).count();
  if (is_live_) {
    frame.index = frames_;
    frame.time = time_ += step && *step < gap + longest_leap ? *step : gap;
  }
  arrival_ = now;
  ++frames_;
}

// `interval` is the stream's own time from one frame to the next.
void Stream::push(Frame frame, double interval) {
  std::unique_lock lock(group_.mutex);
  const auto has_room = [this] { return status_.queue.size() < queued_frames || group_.stopping; };
  // Frames come in bursts, which a fast model should not lose. So a live stream waits too, but
  // never so long that it is read at less than twice its own pace.
  const Seconds allowance(std::min(interval / 2, 0.05));
  if (!is_live_ || group_.options.every_frame) {
    group_.changed.wait(lock, has_room);
  } else if (!group_.changed.wait_until(lock, queued_ + allowance, has_room)) {
    status_.queue.pop_front();
    if (status_.dropped++ == 0) {
      note("{} is ahead of the model, so its oldest frames are dropped", input_.stream_name());
    }
  }
  status_.queue.push_back(std::move(frame));
  queued_ = Clock::now();
  group_.changed.notify_all();
}

void Stream::fail_to_start(const std::string& failure) {
  set_error(
      text("cannot read {}: {}; {}", input_.stream_name(), failure, remedy_for(input_, failure)));
}

void Stream::set_error(std::string message) {
  const std::scoped_lock lock(group_.mutex);
  status_.error = std::move(message);
}

}  // namespace amble::cli
