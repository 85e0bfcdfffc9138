#include "formats/sima/vendor.h"

#include <array>

#include "base/error.h"
#include "base/files.h"
#include "formats/model_files.h"
#include "formats/sima/mpk_plan.h"

namespace amble::formats {
namespace {

constexpr std::string_view format_name = "mpk";
constexpr auto processors = std::to_array<Processor>(
    {{"sima-mla", "MLA"}, {"sima-a65", "A65", false}, {"sima-ev74", "EV74", false}});

bool is_manifest_path(const std::filesystem::path& path) {
  const std::string name = lower_case(path.filename());
  return name == "mpk.json" || name.ends_with("_mpk.json");
}

std::optional<std::string> manifest_for(const json::Json& contents, const std::string& name) {
  if (contents.is_object() && contents.find("plugins") != nullptr) return name;
  return std::nullopt;
}

std::string write(const plan::Plan& plan) {
  if (!plan.vendor.empty() && plan.tail() != nullptr) {
    warn("MPK cannot hold an ONNX graph, so the manifest is written without the tail");
  }
  return mpk::to_json(plan_to_mpk(plan));
}

std::optional<int> batch_in_manifest(const plan::Plan& plan) {
  return mpk::parse(plan.vendor).actual_batch_size();
}

}  // namespace

Vendor sima_vendor() {
  return {.format = format_name,
          .manifests = "*_mpk.json",
          .is_manifest_path = is_manifest_path,
          .manifest_for = manifest_for,
          .read = read_mpk,
          .write = write,
          .output_axes = host::AxisOrder::channels_last,
          .processors = processors,
          .transform_processor = "EV74",
          .stated_batch = batch_in_manifest};
}

}  // namespace amble::formats

amble::mpk::AwesomeNet amble::mpk::read(const std::filesystem::path& path) {
  const formats::ModelFiles model = formats::find_model(path);
  if (model.vendor == nullptr || model.vendor->format != formats::format_name) {
    fail(ErrorCode::bad_model, "'{}' is not an MPK; give a *_mpk.json or a *_mpk.tar.gz",
         path.string());
  }
  return parse(formats::read_mpk(model.files, model.manifest).vendor);
}
