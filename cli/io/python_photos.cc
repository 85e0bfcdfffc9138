#include <mutex>
#include <span>
#include <sstream>

#include "base/error.h"
#include "cli/io/python_media.h"
#include "formats/packed_results.h"

namespace amble::cli {
namespace {

class PillowPhotos final : public PhotoModule {
 public:
  Photo decode(std::string_view bytes, const std::string& name) const override {
    const std::scoped_lock lock(mutex_);
    request("decode", bytes);
    channel().send_text(name);
    Photo photo;
    try {
      receive(photo);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::io) throw;
    }
    return photo;
  }

  std::string encode(const Photo& photo, const std::string& extension) const override {
    const std::scoped_lock lock(mutex_);
    request("encode", extension);
    send(photo);
    channel().receive_answer();
    return channel().receive_text();
  }

  void draw(const Results& results, const std::vector<std::string>& labels,
            Photo& photo) const override {
    const std::scoped_lock lock(mutex_);
    request("draw", formats::pack_results(results, labels));
    send(photo);
    receive(photo);
  }

 private:
  const devices::Channel& channel() const { return process_->control(); }

  void request(std::string_view word, std::string_view argument) const {
    channel().send_text(word);
    channel().send_text(argument);
  }

  void send(const Photo& photo) const {
    channel().send_text(text("{} {}", photo.size.width, photo.size.height));
    channel().send_bytes(std::as_bytes(std::span(photo.pixels)));
  }

  void receive(Photo& photo) const {
    channel().receive_answer();
    std::istringstream(channel().receive_text()) >> photo.size.width >> photo.size.height;
    photo.pixels.resize(std::size_t{3} * photo.size.width * photo.size.height);
    channel().receive_bytes(std::as_writable_bytes(std::span(photo.pixels)));
  }

  std::shared_ptr<devices::PythonProcess> process_ = start_media_process("photos");
  mutable std::mutex mutex_;
};

}  // namespace

const PhotoModule& python_photos() {
  static const PillowPhotos module;
  return module;
}

}  // namespace amble::cli
