#pragma once

#include <optional>
#include <string>

#include "amble/model.h"

// The element links only amble::host, so that it loads on a board and GStreamer's scan of its
// plug-ins stays quick. This small library links amble::amble in its place. Where it is installed,
// the element loads it with the first model, and so gains the emulator and ONNX Runtime.

/// Sets `model` as load_model does, or throws. An empty `device` stands for the default one.
extern "C" AMBLE_API void amble_gstreamer_load(const std::string& path, const std::string& device,
                                               const amble::RunOptions& options,
                                               std::optional<amble::Model>& model);
