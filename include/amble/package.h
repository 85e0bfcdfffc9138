#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "amble/decoder.h"
#include "amble/preprocessor.h"

// The host side of an .amble package. This is part of amble::host, so it needs no ONNX Runtime.
namespace amble {

/// Builds the decoder from the package's row program. If `tensors` is given, it describes the
/// buffers that the caller's runtime delivers: they bind by name, else by shape, and extra ones
/// are ignored. Otherwise the buffers are as the package describes them.
AMBLE_API Decoder open_decoder(const std::filesystem::path& package,
                               std::vector<TensorSpec> tensors = {});

/// Builds the preprocessor for the device's input, or for `tensor` if the caller's runtime wants
/// that input in another type, scale or layout.
AMBLE_API Preprocessor open_preprocessor(const std::filesystem::path& package,
                                         const std::optional<TensorSpec>& tensor = {});

/// Writes `package` to `output` with the file `program` as its device stage: what a vendor's
/// compiler made of the core that write_parts gave it. A device gets the file's bytes, with its
/// extension as the format, and describes the tensors itself.
AMBLE_API void attach_program(const std::filesystem::path& package,
                              const std::filesystem::path& program,
                              const std::filesystem::path& output);

}  // namespace amble
