#include "cli/reports/progress.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "base/error.h"

namespace amble::cli {

Progress::Progress(std::string label, std::int64_t total)
    : label_(std::move(label)), total_(total), enabled_(isatty(STDERR_FILENO) != 0) {}

void Progress::show(std::int64_t done) {
  const auto now = std::chrono::steady_clock::now();
  const bool fresh = visible_ && done != total_ && now - drawn_ < std::chrono::milliseconds(50);
  if (!enabled_ || fresh) return;
  constexpr std::int64_t width = 30;
  std::string line = text("{} {}", label_, done);
  if (total_ > 0) {
    const std::string bar(std::clamp(done * width / total_, std::int64_t{0}, width), '#');
    line = text("{} [{:<{}}] {}/{}", label_, bar, width, done, total_);
  }
  // The cursor goes back to the start, so that a message printed meanwhile covers the bar.
  std::fputs(text("\r{}\033[K\r", line).c_str(), stderr);
  visible_ = true;
  drawn_ = now;
}

void Progress::clear() {
  if (std::exchange(visible_, false)) std::fputs("\r\033[K", stderr);
}

}  // namespace amble::cli
