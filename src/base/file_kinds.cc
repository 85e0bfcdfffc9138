#include "base/file_kinds.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>

#include "base/error.h"
#include "base/files.h"

namespace amble {
namespace {

namespace fs = std::filesystem;

using namespace std::string_view_literals;
using enum FileKind;

struct Format {
  FileKind kind = unknown;
  std::string_view name;
  std::string_view extensions;  // Each is followed by a space.
  std::string_view signature;   // Bytes that such a file has at `offset`.
  std::size_t offset = 0;
  std::string_view remedy;  // For a foreign format.
};

constexpr std::string_view use_parts =
    "run it with its own runtime, and have Amble decode the outputs: give the ONNX model that it "
    "was compiled from to `amble convert --to parts`";
constexpr std::string_view export_onnx = "export the model as ONNX, and give that file";
constexpr std::string_view use_tflite =
    "give it to `amble run` or `amble compile`, under a name that ends in .tflite";
constexpr std::string_view save_as_jpeg = "convert it to JPEG or PNG";

// The first row that matches counts, so a format comes before the container that it is stored in.
constexpr auto known_formats = std::to_array<Format>({
    {package, "an Amble package", ".amble ", "amble.json", 30},
    {onnx, "an ONNX model", ".onnx "},
    {foreign_model, "a model compiled for Hailo", ".hef ", "\x01HEF", 0, use_parts},
    {foreign_model, "a model compiled for Rockchip", ".rknn ", "RKNN", 0, use_parts},
    {foreign_model, "a model compiled for TensorRT", ".engine .trt .plan ", "ftrt", 0, use_parts},
    {foreign_model, "a model compiled for Vitis AI", ".xmodel ", "", 0, use_parts},
    {foreign_model, "a model compiled for Qualcomm", ".dlc ", "", 0, use_parts},
    {foreign_model, "a model compiled for Akida", ".fbz ", "", 0, use_parts},
    {foreign_model, "a model compiled for an NPU", ".blob .dfp .dxnn .kmodel .nb .om .axmodel ", "",
     0, use_parts},
    {foreign_model, "a TensorFlow Lite model", ".tflite ", "TFL3", 4, use_tflite},
    {foreign_model, "a PyTorch model", ".pt .pth .pte .ckpt .torchscript ", "", 0, export_onnx},
    {foreign_model, "a TensorFlow or Keras model", ".pb .h5 .keras ", "\x89HDF", 0, export_onnx},
    {foreign_model, "a Core ML model", ".mlmodel .mlpackage ", "", 0, export_onnx},
    {foreign_model, "a model in ONNX Runtime's own format", ".ort ", "ORTM", 4, export_onnx},
    {foreign_model, "a model of another framework",
     ".safetensors .gguf .weights .caffemodel .param .pdmodel .mnn .har ", "", 0, export_onnx},
    {foreign_picture, "a HEIC photo", ".heic .heif .hif ", "ftyphei", 4, save_as_jpeg},
    {foreign_picture, "a JPEG XL photo", ".jxl ", "JXL \r\n", 4, save_as_jpeg},
    {foreign_picture, "a camera's raw photo", ".dng .cr2 .cr3 .nef .arw .raf .orf .rw2 ", "", 0,
     save_as_jpeg},
    {foreign_picture, "a PDF document", ".pdf ", "%PDF-", 0, save_as_jpeg},
    {foreign_picture, "an SVG drawing", ".svg ", "", 0, save_as_jpeg},
    {foreign_picture, "a DICOM image", ".dcm ", "DICM", 128, save_as_jpeg},
    {photo, "a photo", ".jpg .jpeg .jpe .jfif ", "\xff\xd8\xff\xe0"},
    {photo, "a photo", "", "\xff\xd8\xff\xe1"},
    {photo, "a photo", ".png ", "\x89PNG"},
    {photo, "a photo", ".webp ", "WEBP", 8},
    {photo, "a photo", ".avif ", "ftypavi", 4},
    {photo, "a photo", ".bmp .tif .tiff .jp2 .pbm .pgm .ppm .pnm .gif "},
    {video, "a video", ".mp4 .m4v .mov ", "ftyp", 4},
    {video, "a video", ".avi ", "AVI ", 8},
    {video, "a video", ".mkv .webm ", "\x1a\x45\xdf\xa3"},
    {video, "a video", ".mpg .mpeg .ts .mts .m2ts .wmv .flv .3gp .h264 .h265 .hevc .mjpeg "},
    {array, "a NumPy array", ".npy .npz ", "\x93NUMPY"},
    {page, "a web page", ".html .htm ", "<!doctype html"},
    {other, "an archive", ".zip ", "PK\x03\x04"},
    {other, "an archive", ".gz .tgz .tar ", "\x1f\x8b\x08"},
    {other, "a program", ".so .elf ", "\177ELF"},
    {other, "a text file", ".txt .names .csv .yaml .yml .xml .md .py .sh .onnxtxt .onnxtext "},
    {results, "COCO results", ".json "},
    {timeline, "a timeline", ".json "},
    {manifest, "a manifest", ".json "},
    {tensor_list, "a list of tensors", ".json "},
    {recording, "recorded frames", ".bin .raw "},
});

const Format& format_of(FileKind kind) {
  return *std::ranges::find(known_formats, kind, &Format::kind);
}

bool has_extension(const Format& format, const fs::path& path) {
  return path.has_extension() &&
         format.extensions.find(extension_of(path) + ' ') != std::string_view::npos;
}

Format format_by_name(const fs::path& path) {
  for (const Format& format : known_formats) {
    if (has_extension(format, path)) return format;
  }
  return {};
}

// Empty for anything but a regular file.
std::string first_bytes(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return {};
  std::string head(4096, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(head.data(), std::ssize(head));
  head.resize(file.gcount());
  return head;
}

bool is_text(std::string_view head) {
  const auto is_control = [](unsigned char c) {
    return (c < ' ' && (c < '\t' || c > '\r')) || c == 127;
  };
  return std::ranges::none_of(head, is_control);
}

// JSON files share an extension, so their first keys tell them apart.
Format json_format(std::string head) {
  std::erase_if(head, [](unsigned char c) { return c <= ' ' || c > 127; });
  if (!head.starts_with('[') && !head.starts_with('{')) return {};
  const auto has = [&](std::string_view key) { return head.find(key) != std::string::npos; };
  const bool lists_scores = head.starts_with("[{") && has(R"("image_id":)") && has(R"("score":)");
  if (head == "[]" || lists_scores) return format_of(results);
  if (head.starts_with(R"({"traceEvents":)")) return format_of(timeline);
  if (head.starts_with(R"({"inputs":)")) return format_of(tensor_list);
  if (has(R"("plugins":)") || has(R"("model_sdk_version":)")) return format_of(manifest);
  return {other, "JSON of another kind"};
}

// ONNX has no signature, but starts with its small version number and the tag of a later field.
bool starts_as_onnx(std::string_view head) {
  return head.size() > 2 && head[0] == 8 && head[1] > 0 && head[1] < 20 &&
         "\x12\x1a\x22\x28\x32\x3a"sv.find(head[2]) != std::string_view::npos;
}

Format format_by_contents(const std::string& head) {
  for (const Format& format : known_formats) {
    if (format.signature.empty() || head.size() < format.offset) continue;
    if (head.compare(format.offset, format.signature.size(), format.signature) == 0) return format;
  }
  if (starts_as_onnx(head)) return format_of(onnx);
  return is_text(head) ? json_format(head) : Format();
}

// What an existing file is, if it is not of `kind`. Otherwise empty.
std::string_view other_contents(const fs::path& path, FileKind kind) {
  const std::string head = first_bytes(path);
  if (const Format found = format_by_contents(head); found.kind != unknown) {
    return found.kind == kind ? "" : found.name;
  }
  const auto is_usual = [&](const Format& f) { return f.kind == kind && has_extension(f, path); };
  if (std::ranges::any_of(known_formats, is_usual)) return "";
  const Format named = format_by_name(path);
  // A recording has no signature, and may have any name that says nothing else.
  if (kind == recording && named.kind == unknown && !is_text(head)) return "";
  return named.kind == unknown || named.kind >= results ? "a file of another kind" : named.name;
}

}  // namespace

FileKind kind_by_name(const fs::path& path) {
  return format_by_name(path).kind;
}

void refuse_foreign_file(const fs::path& path) {
  std::error_code ignored;
  if (!fs::exists(path, ignored)) return;
  Format format = format_by_contents(first_bytes(path));
  // PyTorch's files are archives, and cameras' raw photos start as ordinary ones do.
  if (format.remedy.empty() && format.kind != package && format.kind != onnx) {
    format = format_by_name(path);
  }
  if (format.remedy.empty()) return;
  fail(ErrorCode::unsupported, "'{}' is {}, which Amble does not read; {}", path.string(),
       format.name, format.remedy);
}

void require_replaceable(const fs::path& output, FileKind kind, std::span<const fs::path> inputs) {
  const fs::path target = require_writable(output);
  std::error_code missing;
  const std::uintmax_t size = fs::file_size(target, missing);
  if (missing) return;
  for (const fs::path& input : inputs) {
    if (!fs::equivalent(target, input, missing)) continue;
    fail(ErrorCode::invalid_argument, "the output '{}' is also an input; choose another path",
         output.string());
  }
  const std::string_view found = size == 0 ? "" : other_contents(target, kind);
  if (found.empty()) return;
  fail(ErrorCode::invalid_argument,
       "the output '{}' is {}, and would be replaced by {}; give the output a name of its own, or "
       "remove that file",
       output.string(), found, format_of(kind).name);
}

}  // namespace amble
