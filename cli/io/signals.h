#pragma once

namespace amble::cli {

/// From now on, Ctrl-C, SIGTERM and a closed terminal only ask the command to stop, so that it can
/// put its files in order. Another signal, a second or more later, kills it.
void catch_stop_signals();

bool stop_was_asked();

}  // namespace amble::cli
