#include "cli/io/inputs.h"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/file_kinds.h"
#include "base/files.h"
#include "cli/command.h"
#include "cli/secrets.h"
#include "formats/photo_files.h"

namespace amble::cli {
namespace {

namespace fs = std::filesystem;

// True for "user:pass/word@host", in which FFmpeg would take a piece of the login for the host.
bool has_broken_login(std::string_view rest) {
  const std::string_view authority = rest.substr(0, rest.find_first_of("/?#"));
  if (rest.find('@', authority.size()) == std::string_view::npos) return false;
  const std::string_view host = authority.substr(authority.rfind('@') + 1);
  const std::size_t colon = host.find_last_of(":]");
  return colon != std::string_view::npos &&
         host.find_first_not_of("0123456789", colon + 1) != std::string_view::npos;
}

Input address_input(const std::string& address) {
  const std::string scheme = scheme_of(address);
  const std::string shown = without_secrets(address);
  if (scheme != "rtsp" && scheme != "rtsps" && scheme != "http" && scheme != "https") {
    throw UsageError(
        text("cannot read '{}': an address must start with rtsp://, rtsps://, http:// or https://",
             shown));
  }
  const std::string rest = address.substr(scheme.size() + 3);
  if (has_broken_login(rest)) {
    throw UsageError(
        text("cannot tell the host of '{}'; in a password, write / as %2F, ? as %3F and # as %23",
             shown));
  }
  return {.path = shown, .kind = InputKind::address, .address = scheme + "://" + rest};
}

// The photos of a folder, or else one input.
std::vector<Input> inputs_of(const fs::path& given) {
  if (!scheme_of(given.native()).empty()) return {address_input(given)};
  if (given == "-" && isatty(STDIN_FILENO) != 0) {
    throw UsageError("the input '-' is standard input, which is a terminal; pipe a video into it");
  }
  std::error_code ignored;
  if (given == "-" || fs::is_fifo(given, ignored)) {
    return {{.path = given, .kind = InputKind::pipe}};
  }
  if (fs::is_character_file(given, ignored)) return {{.path = given, .kind = InputKind::camera}};
  if (given.native().starts_with("/dev/v") && !fs::exists(given, ignored)) {
    fail(ErrorCode::io, "there is no camera '{}'; `v4l2-ctl --list-devices` lists those there are",
         given.string());
  }
  std::vector<Input> inputs;
  for (const fs::path& path : formats::list_photos(given)) {
    const bool is_video = kind_by_name(path) == FileKind::video;
    inputs.push_back({path, path.stem().string(), is_video ? InputKind::video : InputKind::photo});
  }
  return inputs;
}

void make_stems_unique(std::vector<Input>& inputs) {
  // In lower case, since memory cards and shared folders take A.jpg and a.jpg for one file.
  std::set<std::string> taken;
  for (const Input& input : inputs) taken.insert(lower_case(input.stem));
  std::map<std::string, int> uses;
  for (Input& input : inputs) {
    const std::string stem = input.stem;
    int& number = ++uses[lower_case(stem)];
    if (number == 1) continue;
    while (!taken.insert(text("{}-{}", lower_case(stem), number)).second) ++number;
    input.stem = text("{}-{}", stem, number);
  }
}

}  // namespace

std::string Input::stream_name() const {
  return text("stream {} ({})", stream, path.string());
}

std::vector<Input> list_inputs(const std::vector<fs::path>& arguments, const View& view) {
  if (std::ranges::count(arguments, fs::path("-")) > 1) {
    throw UsageError("standard input can be read only once; give '-' once");
  }
  std::vector<Input> inputs;
  int streams = 0;
  for (const fs::path& given : arguments) {
    for (Input& input : inputs_of(given)) {
      input.view = view;
      if (input.kind > InputKind::video) {
        input.stream = streams++;
        input.stem = text("stream-{}", input.stream);
      }
      inputs.push_back(std::move(input));
    }
  }
  make_stems_unique(inputs);
  return inputs;
}

}  // namespace amble::cli
