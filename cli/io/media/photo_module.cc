#include <limits>
#include <opencv2/imgcodecs.hpp>
#include <sstream>
#include <stdexcept>

#include "cli/io/media/opencv.h"

namespace amble::cli {
namespace {

// A PGM or PPM file states which value is white, such as 4095 from a 12-bit camera. OpenCV applies
// that only to 8-bit text. Returns the value where it must still be applied, and otherwise 0.
int unapplied_white(std::string_view bytes) {
  const bool is_text = bytes.starts_with("P2") || bytes.starts_with("P3");
  if (!is_text && !bytes.starts_with("P5") && !bytes.starts_with("P6")) return 0;
  std::istringstream header(std::string(bytes.substr(2, 1 << 16)));
  int width = 0;
  int height = 0;
  int white = 0;
  for (int* field : {&width, &height, &white}) {
    while ((header >> std::ws).peek() == '#') {
      header.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
    }
    header >> *field;
  }
  return white == 255 || white == 65535 || (is_text && white < 255) ? 0 : white;
}

cv::Mat decode_pixels(std::string_view bytes) {
  const cv::_InputArray file(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                             static_cast<int>(bytes.size()));
  const int white = unapplied_white(bytes);
  if (white <= 0) return cv::imdecode(file, cv::IMREAD_COLOR_BGR);
  cv::Mat pixels = cv::imdecode(file, cv::IMREAD_COLOR_BGR | cv::IMREAD_ANYDEPTH);
  pixels.convertTo(pixels, CV_8U, 255.0 / white);
  return pixels;
}

class OpenCvPhotos final : public PhotoModule {
 public:
  Photo decode(std::string_view bytes, const std::string& /*name*/) const override {
    const Silence silence;
    Photo photo;
    try {
      const cv::Mat pixels = decode_pixels(bytes);
      if (pixels.type() == CV_8UC3) copy_to(pixels, photo);
    } catch (const cv::Exception& error) {
      if (error.err.find("CV_IO_MAX_IMAGE") != std::string::npos) {
        throw std::length_error(error.err);
      }
      return {};
    }
    return photo;
  }

  std::string encode(const Photo& photo, const std::string& extension) const override {
    std::vector<std::uint8_t> bytes;
    if (!cv::imencode(extension, as_mat(photo), bytes)) {
      throw std::runtime_error("the picture cannot be stored as " + extension);
    }
    return {bytes.begin(), bytes.end()};
  }

  void draw(const Results& results, const std::vector<std::string>& labels,
            Photo& photo) const override {
    draw_results(results, labels, as_mat(photo));
  }
};

}  // namespace
}  // namespace amble::cli

const amble::cli::PhotoModule* amble_photo_module() {
  static const amble::cli::OpenCvPhotos module;
  return &module;
}
