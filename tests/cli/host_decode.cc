// host_decode PACKAGE FRAMES CONF IOU: `amble decode --json` for detections, on amble::host alone.

#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include "amble/package.h"

namespace {

template <typename Values>
void print_list(const Values& values) {
  const char* separator = "";
  std::cout << "[";
  for (const auto& value : values) {
    std::cout << separator << value;
    separator = ", ";
  }
  std::cout << "]";
}

void print_detection(const amble::Results& results, std::size_t i) {
  const amble::Box& box = results.boxes[i];
  std::cout << R"({"score": )" << results.scores[i] << R"(, "class": )" << results.classes[i]
            << R"(, "box": )";
  print_list(std::vector{box.x0, box.y0, box.x1, box.y1});
  std::cout << R"(, "keypoints": [)";
  for (int point = 0; point < results.keypoint_count; ++point) {
    const std::size_t first = (i * results.keypoint_count + point) * results.keypoint_size;
    std::cout << (point > 0 ? ", " : "");
    print_list(std::span(results.keypoints).subspan(first, results.keypoint_size));
  }
  std::cout << "]";
  if (!results.masks.empty()) {
    std::cout << R"(, "mask": {"size": )";
    print_list(std::vector{results.size.height, results.size.width});
    std::cout << R"(, "counts": )";
    print_list(amble::mask_run_lengths(results, i));
    std::cout << "}";
  }
  std::cout << "}";
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  amble::Decoder decoder = amble::open_decoder(argv[1]);
  std::ifstream frames(argv[2], std::ios::binary);
  std::vector<std::vector<std::byte>> buffers;
  for (const std::int64_t size : decoder.buffer_sizes()) buffers.emplace_back(size);
  const std::vector<amble::Bytes> views(buffers.begin(), buffers.end());
  amble::Results results;
  std::cout.precision(9);
  for (int frame = 0; frames.peek() != EOF; ++frame) {
    for (auto& buffer : buffers) {
      frames.read(reinterpret_cast<char*>(buffer.data()), std::ssize(buffer));
    }
    decoder.decode(views, results, {.conf = std::stof(argv[3]), .iou = std::stof(argv[4])});
    std::cout << R"({"frame": )" << frame << R"(, "detections": [)";
    for (std::size_t i = 0; i < results.scores.size(); ++i) {
      std::cout << (i > 0 ? ", " : "");
      print_detection(results, i);
    }
    std::cout << "]}\n";
  }
}
