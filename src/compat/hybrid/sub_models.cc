// OnnxModel and DeviceModel, the two kinds of model that a HybridModel is made of.
#include <utility>

#include "amble/hybrid.h"
#include "base/error.h"
#include "compat/hybrid/member.h"
#include "compile/quantize/device_graph.h"

namespace amble {

OnnxModel::OnnxModel(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

OnnxModel OnnxModel::read(const std::filesystem::path& path) {
  const auto read = [&](const graph::ReadOptions& how) { return graph::read_graph(path, how); };
  return OnnxModel(std::make_shared<Impl>(hybrid::read_member(read)));
}

OnnxModel OnnxModel::parse(std::string_view bytes) {
  const auto read = [&](const graph::ReadOptions& how) {
    return graph::parse_graph(bytes, "the ONNX model", how);
  };
  return OnnxModel(std::make_shared<Impl>(hybrid::read_member(read)));
}

DeviceModel::DeviceModel(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

DeviceModel::DeviceModel(const OnnxModel& quantized, const std::string& target) {
  hybrid::Member member = *quantized.impl_;
  member.target = compiler::load_target(target).name;
  impl_ = std::make_shared<Impl>(std::move(member));
  if (inputs().empty() || outputs().empty()) {
    fail(ErrorCode::bad_model, "a device model needs an input and an output");
  }
}

std::vector<Layer> DeviceModel::layers() const {
  return hybrid::layers_of(*impl_);
}

std::vector<TensorSpec> DeviceModel::inputs() const {
  return compiler::device_ports(impl_->graph, impl_->graph.inputs);
}

std::vector<TensorSpec> DeviceModel::outputs() const {
  return compiler::device_ports(impl_->graph, impl_->graph.outputs);
}

const std::string& DeviceModel::target() const {
  return *impl_->target;
}

std::optional<MapMode> DeviceModel::mode() const {
  return impl_->mode;
}

void DeviceModel::map(const std::string& target, MapMode mode) {
  impl_ = std::make_shared<Impl>(hybrid::mapped(*impl_, compiler::load_target(target), mode));
}

}  // namespace amble
