#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <mutex>
#include <numeric>
#include <span>
#include <utility>

#include "base/error.h"
#include "cli/io/python_media.h"
#include "json/json.h"

namespace amble::cli {
namespace {

using json::Json;
using VideoProcess = std::shared_ptr<devices::PythonProcess>;

// Each open video has a process to itself, so that videos are decoded side by side and one that
// hangs can be ended. Python is slow to start, so a process that has closed its video is kept.
class IdleProcesses {
 public:
  VideoProcess take() {
    std::unique_lock lock(mutex_);
    if (processes_.empty()) {
      lock.unlock();
      return start_media_process("video");
    }
    VideoProcess process = std::move(processes_.back());
    processes_.pop_back();
    return process;
  }

  void keep(VideoProcess process) {
    const std::scoped_lock lock(mutex_);
    processes_.push_back(std::move(process));
  }

 private:
  std::mutex mutex_;
  std::vector<VideoProcess> processes_;
};

void send_request(const devices::Channel& channel, std::string_view word, const Json& request) {
  channel.send_text(word);
  channel.send_text(request.dump());
}

Json receive_reply(const devices::Channel& channel) {
  channel.receive_answer();
  return Json::parse(channel.receive_text(), "PyAV's reply");
}

Json options_json(const FfmpegOptions& options) {
  Json object = Json::object();
  for (const auto& [key, value] : options) object.set(key, value);
  return object;
}

class PyAvReader final : public VideoReader {
 public:
  PyAvReader(const VideoSource& source, IdleProcesses& idle)
      : give_up_(source.give_up), idle_(idle), process_(idle.take()) {
    converse([&] {
      send_request(channel(), "open",
                   Json::object({{"pipe", source.pipe >= 0},
                                 {"device", source.device},
                                 {"options", options_json(source.options)},
                                 {"pixel_formats", source.pixel_formats},
                                 {"matrices", source.matrices}}));
      channel().send_text(source.address);
      if (source.pipe >= 0) {
        channel().send_channel(devices::Channel(fcntl(source.pipe, F_DUPFD_CLOEXEC, 0)));
      }
      take_state(await_reply());
    });
  }
  PyAvReader(const PyAvReader&) = delete;
  PyAvReader& operator=(const PyAvReader&) = delete;

  ~PyAvReader() override {
    converse([&] {
      send_request(channel(), "close", {});
      await_reply();
      idle_.keep(std::move(process_));
    });
  }

  std::optional<DecodedFrame> read() override {
    std::optional<DecodedFrame> decoded;
    converse([&] {
      send_request(channel(), "read", {});
      const Json reply = await_reply();
      take_state(reply);
      if (const Json* frame = reply.find("frame")) decoded = receive_frame(*frame);
    });
    return decoded;
  }

  const VideoState& state() const override { return state_; }

 private:
  const devices::Channel& channel() const { return process_->control(); }

  // A failure, such as a crash of the decoder, ends the video and its process.
  void converse(const std::function<void()>& exchange) {
    if (!process_) return;
    try {
      exchange();
    } catch (const Error& error) {
      state_.failure = error.what();
      process_.reset();
    }
  }

  Json await_reply() const {
    pollfd reply = {.fd = channel().descriptor(), .events = POLLIN};
    while (poll(&reply, 1, 50) <= 0) {
      if (give_up_()) fail(ErrorCode::cancelled, "it was given up");
    }
    return receive_reply(channel());
  }

  void take_state(const Json& reply) {
    state_.damaged = reply["damaged"].boolean();
    state_.logged_error = reply["logged_error"].boolean();
    state_.failure = reply["failure"].string();
    if (reply.find("format") == nullptr) return;
    state_.format = reply["format"].string();
    state_.frames_per_second = reply["frames_per_second"].number();
    state_.frame_count = reply["frame_count"].integer(INT64_MIN, INT64_MAX);
    state_.seconds = reply["seconds"].number();
    state_.bytes = reply["bytes"].integer(INT64_MIN, INT64_MAX);
  }

  DecodedFrame receive_frame(const Json& description) const {
    const std::vector<std::int64_t> size = description["size"].integers();
    DecodedFrame frame = {.pixel_format = description["pixel_format"].string(),
                          .size = {static_cast<int>(size[0]), static_cast<int>(size[1])},
                          .matrix = static_cast<int>(description["matrix"].integer()),
                          .full_range = description["full_range"].boolean()};
    if (const Json* time = description.find("time")) frame.time = time->number();
    std::ranges::copy(description["display"].numbers(), frame.display.begin());
    std::ranges::copy(description["strides"].integers(), frame.strides.begin());

    const std::vector<std::int64_t> bytes = description["bytes"].integers();
    const auto pixels = std::make_shared<std::vector<std::uint8_t>>(
        std::accumulate(bytes.begin(), bytes.end(), std::int64_t{0}));
    channel().receive_bytes(std::as_writable_bytes(std::span(*pixels)));
    const std::uint8_t* start = pixels->data();
    for (std::size_t plane = 0; plane < bytes.size(); start += bytes[plane++]) {
      frame.planes.at(plane) = start;
    }
    frame.owner = pixels;
    return frame;
  }

  std::function<bool()> give_up_;
  IdleProcesses& idle_;
  VideoProcess process_;  // Null after a failure.
  VideoState state_;
};

class PyAvWriter final : public VideoWriter {
 public:
  PyAvWriter(const VideoTarget& target, IdleProcesses& idle) : idle_(idle), process_(idle.take()) {
    send_request(channel(), "create",
                 Json::object({{"path", target.path},
                               {"size", Json::array({target.size.width, target.size.height})},
                               {"frames_per_second", target.frames_per_second},
                               {"ticks_per_second", video_ticks_per_second},
                               {"encoder", options_json(target.encoder)},
                               {"container", options_json(target.container)}}));
    receive_reply(channel());
  }

  void write(const Photo& frame, std::int64_t tick) override {
    const Json size = Json::array({frame.size.width, frame.size.height});
    send_request(channel(), "write", Json::object({{"size", size}, {"tick", tick}}));
    channel().send_bytes(std::as_bytes(std::span(frame.pixels)));
    receive_reply(channel());
  }

  void finish() override {
    send_request(channel(), "close", {});
    receive_reply(channel());
    idle_.keep(std::move(process_));
  }

 private:
  const devices::Channel& channel() const { return process_->control(); }

  IdleProcesses& idle_;
  VideoProcess process_;
};

class PyAvVideo final : public VideoModule {
 public:
  std::unique_ptr<VideoReader> open(const VideoSource& source) const override {
    return std::make_unique<PyAvReader>(source, idle_);
  }

  std::unique_ptr<VideoWriter> create(const VideoTarget& target) const override {
    return std::make_unique<PyAvWriter>(target, idle_);
  }

 private:
  mutable IdleProcesses idle_;
};

}  // namespace

const VideoModule& python_video() {
  static const PyAvVideo module;
  return module;
}

}  // namespace amble::cli
