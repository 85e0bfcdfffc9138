#pragma once

#include <memory>
#include <string>
#include <utility>

#include "amble/device.h"
#include "graph/session.h"

namespace amble::ort_devices {

/// Runs programs of format "onnx" on ONNX Runtime, between raw buffers in the layouts that the
/// program states. With default options, it is also what runs a plan's host graphs.
class GraphDevice : public Device {
 public:
  explicit GraphDevice(std::string name, graph::SessionOptions options = {})
      : name_(std::move(name)), options_(std::move(options)) {}

  std::string name() const override { return name_; }
  std::unique_ptr<LoadedProgram> load(const Program& program) override;

 private:
  std::string name_;
  graph::SessionOptions options_;
};

}  // namespace amble::ort_devices
