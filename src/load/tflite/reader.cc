#include "load/tflite/reader.h"

#include <cstdlib>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "devices/python/process.h"

namespace amble::load {
namespace {

std::string read_in_child(const std::string& path, const std::string& flags) {
  const char* variable = std::getenv("AMBLE_PYTHON");
  const std::string python = variable != nullptr ? variable : "";
  const auto process = devices::start_python(python, "amble._tflite", path);
  if (!process) {
    fail(ErrorCode::unsupported,
         "reading a TFLite file needs Python, and AMBLE_PYTHON is '{}', which cannot import amble; "
         "name an interpreter that has `pip install 'amble[litert]'`",
         python);
  }
  process->control().send_text(flags);
  if (!process->control().has_more()) {
    fail(ErrorCode::bad_model, "its reader ended with no answer; check that the file is whole");
  }
  return process->control().receive_text();
}

TfliteReader& tflite_reader() {
  static TfliteReader reader = read_in_child;
  return reader;
}

[[noreturn]] void throw_reported(const json::Json& error) {
  const std::string& code = error["code"].string();
  fail(code == "limit"         ? ErrorCode::limit
       : code == "unsupported" ? ErrorCode::unsupported
                               : ErrorCode::bad_model,
       "{}", error["cause"].string());
}

}  // namespace

formats::FileSet run_tflite_reader(const std::filesystem::path& path, ReaderOptions options) {
  const bool has_signature = read_file(path).find("TFL3", 4) == 4;
  try {
    if (!has_signature) {
      fail(ErrorCode::bad_model, "it does not start as a TFLite file does; copy it again");
    }
    const std::string flags =
        text("{} {}", options.layers ? "layers" : "", options.as_written ? "as-written" : "");
    formats::FileSet files = formats::FileSet::archive(tflite_reader()(path, flags), path);
    if (files.contains("error.json")) throw_reported(files.read_json("error.json"));
    return files;
  } catch (const Error& error) {
    fail(error.code(), "cannot use '{}': {}", path.string(), error.what());
  }
}

void set_tflite_reader(TfliteReader reader) {
  tflite_reader() = std::move(reader);
}

}  // namespace amble::load
