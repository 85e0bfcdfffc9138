#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "amble/export.h"
#include "formats/file_set.h"

// Runs amble._tflite, the Python module that reads a TFLite file with its published schema.
namespace amble::load {

struct ReaderOptions {
  bool layers = false;      ///< Also translates the core, if it can, for a trial to run.
  bool as_written = false;  ///< The graph ends in the file's own outputs, with nothing decoded.
};

/// The reader's results, or an Error that names the file:
///
///   description.json  the core's inputs and outputs, and what the file states
///   core.tflite       the file without its tail; absent if all of it is tail
///   graph.onnx        the tail, or with "has_layers" the whole model in float
///   labels            the label file, if there is one
///   metadata.yaml     what an exporter wrote, if one did
formats::FileSet run_tflite_reader(const std::filesystem::path& path, ReaderOptions options);

/// Takes a path and flags, and returns the results as a ZIP.
using TfliteReader = std::function<std::string(const std::string&, const std::string&)>;

/// A process that is Python runs the module itself. Any other starts the one in AMBLE_PYTHON.
/// Call this before any file is read.
AMBLE_INTERNAL void set_tflite_reader(TfliteReader reader);

}  // namespace amble::load
