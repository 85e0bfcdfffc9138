#pragma once

/// Marks the public API, which later releases keep working.
#define AMBLE_API __attribute__((visibility("default")))

/// Marks what one of Amble's libraries needs from another. Its symbol ends in [abi:internal], and
/// it may change in any release.
#define AMBLE_INTERNAL __attribute__((visibility("default"), abi_tag("internal")))

/// Marks a class that is nested in a public one, and would otherwise be exported with it.
#define AMBLE_HIDDEN __attribute__((visibility("hidden")))
