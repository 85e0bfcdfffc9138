#include "gstreamer/frame_queue.h"

#include <utility>

namespace amble::gstreamer {

bool FrameQueue::wait_for_room() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] {
    return flushing_ || (std::ssize(entries_) + (taking_ ? 1 : 0) < depth && running_jobs_ < depth);
  });
  return !flushing_;
}

FrameQueue::Job FrameQueue::submit(Model& model, const Image& image, const DecodeOptions& options) {
  const auto outcome = std::make_shared<std::optional<Outcome>>();
  model.submit({.images = {image}, .decode = options, .on_done = [this, outcome](Outcome& ended) {
                  const std::lock_guard lock(mutex_);
                  *outcome = std::move(ended);
                  --running_jobs_;
                  changed_.notify_all();
                }});
  const std::lock_guard lock(mutex_);
  ++running_jobs_;
  return {image.view.area, outcome};
}

void FrameQueue::add(BufferPointer buffer, Job job) {
  const std::lock_guard lock(mutex_);
  if (!flushing_) entries_.push_back({std::move(buffer), std::move(job)});
  changed_.notify_all();
}

bool FrameQueue::take_oldest(const std::function<void(FinishedFrame)>& take) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return flushing_ || (!entries_.empty() && *entries_[0].job.outcome); });
  if (flushing_) return false;
  Entry oldest = std::move(entries_.front());
  entries_.pop_front();
  taking_ = true;
  lock.unlock();
  take({std::move(oldest.buffer), oldest.job.picture, std::move(**oldest.job.outcome)});
  lock.lock();
  taking_ = false;
  changed_.notify_all();
  return true;
}

void FrameQueue::drain() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return flushing_ || (entries_.empty() && !taking_); });
}

void FrameQueue::set_flushing(bool flushing) {
  // Giving a buffer back runs its pool's code, so that is done unlocked.
  std::deque<Entry> dropped;
  const std::lock_guard lock(mutex_);
  flushing_ = flushing;
  if (flushing) dropped.swap(entries_);
  changed_.notify_all();
}

}  // namespace amble::gstreamer
