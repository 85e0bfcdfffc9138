#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "amble/load.h"
#include "amble/model.h"
#include "plan/plan.h"

// What the command, the Python package and the GStreamer element use on a board in place of the
// layer `load`. They take the same options, and refuse those that only the full distribution can
// honour.
namespace amble::open {

/// Throws an error that says where to get `what`, as in "the compiler".
[[noreturn]] void fail_as_host_only(std::string_view what);

/// Reads a package, if `options` leave it as it is. `options.tensors` is the caller's to apply.
plan::Plan read_unchanged(const std::filesystem::path& package, const LoadOptions& options);

/// As load_decoder and load_model, for packages alone.
Decoder host_only_decoder(const std::filesystem::path& package, const LoadOptions& options);
AMBLE_INTERNAL Model host_only_model(const std::filesystem::path& package,
                                     std::shared_ptr<Device> device, const RunOptions& run_options,
                                     const LoadOptions& options);

}  // namespace amble::open
