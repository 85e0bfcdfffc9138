#pragma once

#include <filesystem>
#include <span>

#include "amble/export.h"

// Tells what a file is, so that no output destroys something else and errors can name it.
namespace amble {

enum class FileKind {
  unknown,
  package,
  onnx,
  photo,
  video,
  array,            ///< NumPy's .npy and .npz.
  page,             ///< HTML.
  results,          ///< Detections in COCO's JSON format.
  timeline,         ///< Trace events in JSON.
  manifest,         ///< A JSON manifest of plugins.
  tensor_list,      ///< The JSON that describes where a model was cut.
  recording,        ///< A device's raw buffers.
  foreign_model,    ///< A model in a format that Amble does not read.
  foreign_picture,  ///< A picture in a format that Amble does not read.
  other,            ///< Known to be none of these.
};

/// By the extension alone.
AMBLE_INTERNAL FileKind kind_by_name(const std::filesystem::path& path);

/// If the file is a model or a picture in a format that Amble does not read, throws an Error that
/// names the format and says what to do.
AMBLE_INTERNAL void refuse_foreign_file(const std::filesystem::path& path);

/// Throws unless a file of `kind` may be written to `output`. Call it before the work that makes
/// the file. It may replace an empty file or one of the same kind, but never one of `inputs`, under
/// any of their names.
///
/// The contents decide what kind a file is. Where they show nothing, its extension does.
AMBLE_INTERNAL void require_replaceable(const std::filesystem::path& output, FileKind kind,
                                        std::span<const std::filesystem::path> inputs = {});

}  // namespace amble
