#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

#include "amble/export.h"

namespace amble::devices {

/// The parts of NAME[:ARGUMENT][,KEY=VALUE...].
struct AMBLE_INTERNAL DeviceDescription {
  std::string name;
  std::string argument;
  std::map<std::string, std::string> options;

  /// Throws, listing `keys`, if there is any other option.
  void allow_options(std::initializer_list<std::string_view> keys) const;

  /// The option as a number within the bounds, or `fallback` if it is absent.
  double number(const std::string& key, double fallback, double lowest, double highest) const;

  /// The option `threads`, a whole number that is 1 if it is absent.
  int threads() const;
};

/// A comma that no KEY= follows belongs to the text before it, so paths may hold commas.
AMBLE_INTERNAL DeviceDescription parse_device(std::string_view description);

}  // namespace amble::devices
