#pragma once

#include <cstdio>

#include "vart_ml_utils/vart_ml_error.h"

/// As in AMD's header, these collide with the macros of <syslog.h>.
enum vart_ml_log_level { LOG_DBG, LOG_INFO, LOG_WARN, LOG_ERR };

/// Prints like printf: LOG_INFO to standard output, higher levels to standard error, and LOG_DBG
/// not at all.
AMBLE_API void vart_ml_log(vart_ml_log_level level, const char* format, ...);

/// Prints the error's name and the message to standard error, and returns `id`. If this thread's
/// last failure had that id, its cause comes first.
AMBLE_API int vart_ml_log_err_msg(int id, const char* format, ...);
