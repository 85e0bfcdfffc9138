#include "cli/io/signals.h"

#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>

namespace amble::cli {
namespace {

std::atomic<std::int64_t> first_signal_ms = -1;

// Programs such as `timeout` send one signal twice: to the process, and then to its group.
void on_stop_signal(int signal) {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const std::int64_t now_ms = std::int64_t{now.tv_sec} * 1000 + now.tv_nsec / 1'000'000;
  std::int64_t first_ms = -1;
  if (first_signal_ms.compare_exchange_strong(first_ms, now_ms) || now_ms - first_ms < 1000) return;
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void catch_stop_signals() {
  struct sigaction action = {};
  action.sa_handler = on_stop_signal;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  // Under `nohup`, a closed terminal is to be ignored.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
}

bool stop_was_asked() {
  return first_signal_ms >= 0;
}

}  // namespace amble::cli
