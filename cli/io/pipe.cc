#include "cli/io/pipe.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/error.h"
#include "cli/io/video.h"

namespace amble::cli {

Pipe::Pipe(const std::filesystem::path& path)
    : descriptor_(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                              : ::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
  if (descriptor_ < 0) {
    fail(ErrorCode::io, "cannot read '{}': {}; check its permissions", path.string(),
         std::generic_category().message(errno));
  }
  // A read that blocks could not be given up.
  old_flags_ = fcntl(descriptor_, F_GETFL);
  fcntl(descriptor_, F_SETFL, old_flags_ | O_NONBLOCK);
}

Pipe::~Pipe() {
  fcntl(descriptor_, F_SETFL, old_flags_);
  close(descriptor_);
}

bool Pipe::is_file() const {
  struct stat status = {};
  return fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode);
}

bool Pipe::is_live(const std::function<bool()>& give_up) const {
  if (is_file()) return false;
  // Linux lets anyone enlarge a pipe to 1 MB. A socket has no such size, and holds less.
  fcntl(descriptor_, F_SETPIPE_SZ, 1 << 20);
  const int stated = fcntl(descriptor_, F_GETPIPE_SZ);
  const int capacity = stated > 0 ? stated : 1 << 17;

  pollfd first_bytes = {.fd = descriptor_, .events = POLLIN};
  while (poll(&first_bytes, 1, 50) <= 0) {
    if (give_up()) return false;
  }
  pollfd writer_gone = {.fd = descriptor_, .events = POLLRDHUP};
  if (TEMP_FAILURE_RETRY(poll(&writer_gone, 1, 250)) > 0) return false;
  int waiting = 0;
  ioctl(descriptor_, FIONREAD, &waiting);
  // A full pipe holds less than its capacity if the writes do not fill its pages.
  return waiting < capacity / 2;
}

VideoSource Pipe::source() const {
  // Unlike a pipe, a file can be an MP4 whose index is at its end.
  if (is_file()) return file_source(text("/proc/{}/fd/{}", getpid(), descriptor_));
  return {.pipe = descriptor_, .options = {{"protocol_whitelist", "pipe"}}};
}

}  // namespace amble::cli
