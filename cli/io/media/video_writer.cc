#include "cli/io/media/ffmpeg.h"

namespace amble::cli {
namespace {

constexpr AVRational tick_length = {1, video_ticks_per_second};

void close_output(AVFormatContext* output) {
  avio_closep(&output->pb);
  avformat_free_context(output);
}

class Writer final : public VideoWriter {
 public:
  explicit Writer(const VideoTarget& target) {
    open_encoder(target);
    const std::string address = "file:" + target.path;
    AVFormatContext* output = nullptr;
    check(avformat_alloc_output_context2(&output, nullptr, "mp4", address.c_str()));
    output_.reset(output);
    stream_ = avformat_new_stream(output, nullptr);
    if (stream_ == nullptr) throw std::bad_alloc();
    stream_->time_base = tick_length;
    check(avcodec_parameters_from_context(stream_->codecpar, encoder_.get()));
    check(avio_open(&output->pb, address.c_str(), AVIO_FLAG_WRITE));
    check(avformat_write_header(output, Dictionary(target.container).address()));
  }

  void write(const Photo& frame, std::int64_t tick) override {
    const Owned<AVFrame> bgr = blank_frame(AV_PIX_FMT_BGR24);
    bgr->data[0] = const_cast<std::uint8_t*>(frame.pixels.data());
    bgr->linesize[0] = frame.size.width * 3;
    const Owned<AVFrame> yuv = blank_frame(AV_PIX_FMT_YUV420P);
    yuv->colorspace = AVCOL_SPC_BT709;
    yuv->color_range = AVCOL_RANGE_MPEG;
    check(sws_scale_frame(scaler_.get(), yuv.get(), bgr.get()));
    yuv->pts = tick;
    encode(yuv.get());
  }

  void finish() override {
    encode(nullptr);
    check(av_write_trailer(output_.get()));
    check(avio_closep(&output_->pb));
  }

 private:
  void open_encoder(const VideoTarget& target) {
    const AVCodec* codec = avcodec_find_encoder(AV_CODEC_ID_H264);
    if (codec == nullptr) throw std::runtime_error("FFmpeg was built with no encoder for H.264");
    encoder_ = own(avcodec_alloc_context3(codec));
    encoder_->width = target.size.width;
    encoder_->height = target.size.height;
    encoder_->pix_fmt = AV_PIX_FMT_YUV420P;
    encoder_->time_base = tick_length;
    encoder_->framerate = av_d2q(target.frames_per_second, video_ticks_per_second);
    encoder_->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    check(avcodec_open2(encoder_.get(), codec, Dictionary(target.encoder).address()));
  }

  // It has no pixels yet.
  Owned<AVFrame> blank_frame(AVPixelFormat format) const {
    Owned<AVFrame> frame = own(av_frame_alloc());
    frame->format = format;
    frame->width = encoder_->width;
    frame->height = encoder_->height;
    return frame;
  }

  // A null frame makes the encoder give up the packets that it holds.
  void encode(const AVFrame* frame) {
    check(avcodec_send_frame(encoder_.get(), frame));
    for (;;) {
      const int status = avcodec_receive_packet(encoder_.get(), packet_.get());
      if (status == AVERROR(EAGAIN) || status == AVERROR_EOF) return;
      check(status);
      // It matters only for the last frame, as the others last until the next.
      packet_->duration = av_rescale_q(1, av_inv_q(encoder_->framerate), tick_length);
      av_packet_rescale_ts(packet_.get(), tick_length, stream_->time_base);
      check(av_interleaved_write_frame(output_.get(), packet_.get()));
    }
  }

  Owned<AVCodecContext> encoder_;
  std::unique_ptr<AVFormatContext, void (*)(AVFormatContext*)> output_{nullptr, close_output};
  AVStream* stream_ = nullptr;
  Owned<AVPacket> packet_ = own(av_packet_alloc());
  Owned<SwsContext> scaler_ = own(sws_alloc_context());
};

}  // namespace

std::unique_ptr<VideoWriter> make_writer(const VideoTarget& target) {
  return std::make_unique<Writer>(target);
}

}  // namespace amble::cli
