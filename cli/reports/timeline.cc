#include "cli/reports/timeline.h"

#include <utility>

#include "json/json.h"

namespace amble::cli {
namespace {

using json::Json;

Json naming(const char* kind, int track, const std::string& name) {
  return Json::object({{"name", kind},
                       {"ph", "M"},
                       {"pid", 1},
                       {"tid", track},
                       {"args", Json::object({{"name", name}})}});
}

double microseconds(std::chrono::nanoseconds duration) {
  return std::chrono::duration<double, std::micro>(duration).count();
}

}  // namespace

Timeline::Timeline(const std::filesystem::path& path, std::vector<StageInfo> stages, bool lent)
    : file_(path), stages_(std::move(stages)), lent_(lent) {
  file_.append("{\"traceEvents\": [\n" + naming("process_name", 1, "amble").dump());
}

// Each thread is a track, which is named when it first appears.
int Timeline::track_of(std::size_t stage, int thread) {
  const bool on_device = stages_[stage].on_device;
  const bool on_caller = stage == 0 && !lent_;
  const int track = on_caller ? 1 : (on_device ? 10000 : 20000) + thread;
  if (named_tracks_.insert(track).second) {
    const std::string name =
        on_caller ? "caller" : text("{} {}", on_device ? "device" : "host", thread);
    file_.append(",\n" + naming("thread_name", track, name).dump());
  }
  return track;
}

void Timeline::add(const Outcome& outcome) {
  for (std::size_t stage = 0; stage < outcome.times.size(); ++stage) {
    const StageTime& time = outcome.times[stage];
    const Json event = Json::object({{"name", stages_[stage].name},
                                     {"ph", "X"},
                                     {"pid", 1},
                                     {"tid", track_of(stage, time.thread)},
                                     {"ts", microseconds(time.begin - start_)},
                                     {"dur", microseconds(time.end - time.begin)},
                                     {"args", Json::object({{"job", outcome.id}})}});
    file_.append(",\n" + event.dump());
  }
}

void Timeline::finish() {
  file_.append("\n]}\n");
  file_.commit();
}

}  // namespace amble::cli
