#include "cli/io/frame.h"

#include <span>

namespace amble::cli {

Photo to_photo(const Image& image, Size size) {
  const Preprocessing unchanged = {
      .size = size, .color = ColorOrder::bgr, .std = {1, 1, 1}, .fill = 0, .channels_last = true};
  const TensorSpec tensor = {
      .name = "photo", .type = ElementType::uint8, .shape = {1, size.height, size.width, 3}};
  Photo photo = {size, std::vector<std::uint8_t>(buffer_size(tensor))};
  Preprocessor(unchanged, tensor).run(image, std::as_writable_bytes(std::span(photo.pixels)));
  return photo;
}

}  // namespace amble::cli
