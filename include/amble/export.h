#pragma once

/// Marks the public API, which later releases keep working.
#define AMBLE_API __attribute__((visibility("default")))

/// Marks what libamble needs from libamble_host. It may change in any release.
#define AMBLE_INTERNAL __attribute__((visibility("default")))
