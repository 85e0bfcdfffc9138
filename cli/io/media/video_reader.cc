#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

extern "C" {
#include <libavutil/pixdesc.h>
}

#include "cli/io/media/ffmpeg.h"

namespace amble::cli {
namespace {

// Reading goes on past damage, unless this many packets in a row are bad.
constexpr int most_bad_packets = 1000;

// An open file, stream or device.
struct Demuxer {
  Demuxer() = default;
  Demuxer(const Demuxer&) = delete;
  Demuxer& operator=(const Demuxer&) = delete;
  ~Demuxer() { avformat_close_input(&context); }

  bool gives_up() const { return !give_up || give_up(); }

  AVFormatContext* context = nullptr;
  std::function<bool()> give_up;
};

struct FrameOwner {
  // A camera's raw frame is the driver's own buffer, so the device must stay open while it lives.
  std::shared_ptr<Demuxer> device;
  Owned<AVFrame> frame;
};

class Reader final : public VideoReader {
 public:
  explicit Reader(VideoSource source) : source_(std::move(source)) {
    try {
      open_input();
      open_decoder();
      describe();
    } catch (const std::runtime_error& error) {
      state_.failure = error.what();
      decoder_.reset();
    }
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() override { demuxer_->give_up = nullptr; }

  std::optional<DecodedFrame> read() override {
    if (!decoder_) return std::nullopt;
    const std::int64_t errors_before = logged_errors();
    std::optional<DecodedFrame> decoded;
    try {
      if (Owned<AVFrame> frame = decode()) decoded = hand_over(std::move(frame));
    } catch (const std::runtime_error& error) {
      state_.failure = error.what();
    }
    state_.logged_error |= logged_errors() != errors_before;
    return decoded;
  }

  const VideoState& state() const override { return state_; }

 private:
  void open_input() {
    const AVInputFormat* device = nullptr;
    if (!source_.device.empty()) {
      device = av_find_input_format(source_.device.c_str());
      if (device == nullptr) throw std::runtime_error("FFmpeg was built without " + source_.device);
    }
    demuxer_->give_up = source_.give_up;
    AVFormatContext*& input = demuxer_->context;
    input = avformat_alloc_context();
    if (input == nullptr) throw std::bad_alloc();
    const auto interrupt = [](void* self) -> int {
      return static_cast<Demuxer*>(self)->gives_up();
    };
    input->interrupt_callback = {interrupt, demuxer_.get()};
    // A device does not ask that callback while it waits.
    if (device != nullptr) input->flags |= AVFMT_FLAG_NONBLOCK;
    const std::string address =
        source_.pipe >= 0 ? "pipe:" + std::to_string(source_.pipe) : source_.address;
    check(avformat_open_input(&input, address.c_str(), device,
                              Dictionary(source_.options).address()));
    check(avformat_find_stream_info(input, nullptr));
  }

  void open_decoder() {
    AVFormatContext* input = demuxer_->context;
    const AVCodec* codec = nullptr;
    stream_ =
        input->streams[check(av_find_best_stream(input, AVMEDIA_TYPE_VIDEO, -1, -1, &codec, 0))];
    for (unsigned i = 0; i < input->nb_streams; ++i) {
      if (input->streams[i] != stream_) input->streams[i]->discard = AVDISCARD_ALL;
    }
    decoder_ = own(avcodec_alloc_context3(codec));
    check(avcodec_parameters_to_context(decoder_.get(), stream_->codecpar));
    decoder_->pkt_timebase = stream_->time_base;
    decoder_->thread_count = 0;  // One for each core.
    if (source_.low_delay) decoder_->thread_type = FF_THREAD_SLICE;
    check(avcodec_open2(decoder_.get(), codec, nullptr));
  }

  void describe() {
    AVFormatContext* input = demuxer_->context;
    const AVRational rate = av_guess_frame_rate(input, stream_, nullptr);
    state_ = {.format = input->iformat->name,
              .frames_per_second = rate.den > 0 ? av_q2d(rate) : 0,
              .frame_count = stream_->nb_frames,
              .seconds = static_cast<double>(input->duration) / AV_TIME_BASE,
              .bytes = avio_size(input->pb)};
  }

  // Null at the end.
  Owned<AVFrame> decode() {
    Owned<AVFrame> frame = own(av_frame_alloc());
    for (int failures = 0; failures < most_bad_packets;) {
      const int status = avcodec_receive_frame(decoder_.get(), frame.get());
      if (status == 0) return frame;
      if (status == AVERROR_EOF) break;
      if (status == AVERROR(EAGAIN)) {
        // After the last packet, a null one makes the decoder give up the frames that it holds.
        const int sent = avcodec_send_packet(decoder_.get(), next_packet());
        if (sent == AVERROR_EOF) break;
        state_.damaged |= sent < 0;
      } else {
        state_.damaged = true;
        ++failures;
      }
    }
    return nullptr;
  }

  // Null at the end, and after a failure.
  const AVPacket* next_packet() {
    for (int bad_packets = 0; !demuxer_->gives_up();) {
      av_packet_unref(packet_.get());
      const int status = av_read_frame(demuxer_->context, packet_.get());
      if (status == AVERROR_EOF) break;
      if (status == AVERROR(EAGAIN)) {
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
      } else if (status == AVERROR_INVALIDDATA && ++bad_packets < most_bad_packets) {
        state_.damaged = true;
      } else if (status < 0) {
        state_.failure = status_text(status);
        break;
      } else if (packet_->stream_index == stream_->index && packet_->size > 0) {
        state_.logged_error |= (packet_->flags & AV_PKT_FLAG_CORRUPT) != 0;
        return packet_.get();
      }
    }
    return nullptr;
  }

  std::optional<double> time_of(const AVFrame& frame) const {
    const bool made_up = (demuxer_->context->iformat->flags & AVFMT_NOTIMESTAMPS) != 0;
    if (made_up || frame.best_effort_timestamp == AV_NOPTS_VALUE) return std::nullopt;
    const std::int64_t start = stream_->start_time == AV_NOPTS_VALUE ? 0 : stream_->start_time;
    return (static_cast<double>(frame.best_effort_timestamp) - static_cast<double>(start)) *
           av_q2d(stream_->time_base);
  }

  static const char* format_of(const AVFrame& frame) {
    return av_get_pix_fmt_name(static_cast<AVPixelFormat>(frame.format));
  }

  Owned<AVFrame> in_a_wanted_format(Owned<AVFrame> frame) {
    if (std::ranges::count(source_.pixel_formats, format_of(*frame)) > 0 &&
        std::ranges::count(source_.matrices, frame->colorspace) > 0) {
      return frame;
    }
    Owned<AVFrame> rgb = own(av_frame_alloc());
    check(av_frame_copy_props(rgb.get(), frame.get()));
    rgb->format = AV_PIX_FMT_RGB24;
    rgb->width = frame->width;
    rgb->height = frame->height;
    rgb->colorspace = AVCOL_SPC_RGB;
    rgb->color_range = AVCOL_RANGE_JPEG;
    check(sws_scale_frame(scaler_.get(), rgb.get(), frame.get()));
    return rgb;
  }

  DecodedFrame hand_over(Owned<AVFrame> frame) {
    state_.damaged |= frame->decode_error_flags != 0 || (frame->flags & AV_FRAME_FLAG_CORRUPT) != 0;
    // Some codecs state this with their first frame only.
    if (const auto* side = av_frame_get_side_data(frame.get(), AV_FRAME_DATA_DISPLAYMATRIX)) {
      const auto* matrix = reinterpret_cast<const std::int32_t*>(side->data);
      std::ranges::copy(std::array{matrix[0], matrix[1], matrix[3], matrix[4]}, display_.begin());
    }
    frame = in_a_wanted_format(std::move(frame));
    DecodedFrame decoded = {.pixel_format = format_of(*frame),
                            .size = {frame->width, frame->height},
                            .planes = {frame->data[0], frame->data[1], frame->data[2]},
                            .strides = {frame->linesize[0], frame->linesize[1], frame->linesize[2]},
                            .matrix = frame->colorspace,
                            .full_range = frame->color_range == AVCOL_RANGE_JPEG,
                            .time = time_of(*frame),
                            .display = display_};
    decoded.owner = std::make_shared<FrameOwner>(
        FrameOwner{source_.device.empty() ? nullptr : demuxer_, std::move(frame)});
    return decoded;
  }

  VideoSource source_;
  VideoState state_;
  std::shared_ptr<Demuxer> demuxer_ = std::make_shared<Demuxer>();
  AVStream* stream_ = nullptr;
  Owned<AVCodecContext> decoder_;  // Null if the source could not be opened.
  Owned<AVPacket> packet_ = own(av_packet_alloc());
  Owned<SwsContext> scaler_ = own(sws_alloc_context());
  std::array<double, 4> display_ = DecodedFrame().display;
};

}  // namespace

std::unique_ptr<VideoReader> make_reader(const VideoSource& source) {
  return std::make_unique<Reader>(source);
}

}  // namespace amble::cli
