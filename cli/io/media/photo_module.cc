#include <opencv2/imgcodecs.hpp>
#include <stdexcept>

#include "cli/io/media/opencv.h"

namespace amble::cli {
namespace {

class OpenCvPhotos final : public PhotoModule {
 public:
  Photo decode(std::string_view bytes) const override {
    const Silence silence;
    Photo photo;
    try {
      const cv::_InputArray file(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                 static_cast<int>(bytes.size()));
      const cv::Mat pixels = cv::imdecode(file, cv::IMREAD_COLOR_BGR);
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
