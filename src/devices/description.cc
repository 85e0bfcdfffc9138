#include "devices/description.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "base/strings.h"

namespace amble::devices {
namespace {

bool starts_with_key(std::string_view rest) {
  const auto end = std::ranges::find_if_not(rest, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-';
  });
  return end != rest.begin() && end != rest.end() && *end == '=';
}

// Removes and returns the text before the next ",KEY=".
std::string_view take_part(std::string_view& rest) {
  std::size_t comma = rest.find(',');
  while (comma != rest.npos && !starts_with_key(rest.substr(comma + 1))) {
    comma = rest.find(',', comma + 1);
  }
  const std::string_view part = rest.substr(0, comma);
  rest = comma == rest.npos ? std::string_view() : rest.substr(comma + 1);
  return part;
}

}  // namespace

DeviceDescription parse_device(std::string_view description) {
  DeviceDescription device;
  const std::string_view head = take_part(description);
  const std::size_t colon = head.find(':');
  device.name = head.substr(0, colon);
  if (colon != head.npos) device.argument = head.substr(colon + 1);
  while (!description.empty()) {
    const std::string_view option = take_part(description);
    const std::size_t equals = option.find('=');
    device.options[std::string(option.substr(0, equals))] = option.substr(equals + 1);
  }
  return device;
}

void DeviceDescription::allow_options(std::initializer_list<std::string_view> keys) const {
  for (const auto& [key, value] : options) {
    if (std::ranges::count(keys, key) != 0) continue;
    fail(ErrorCode::invalid_argument, "device '{}' has no option '{}'; it has {}", name, key,
         join({keys.begin(), keys.end()}));
  }
}

double DeviceDescription::number(const std::string& key, double fallback, double lowest,
                                 double highest) const {
  const auto found = options.find(key);
  if (found == options.end()) return fallback;
  const std::string& digits = found->second;
  double value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  const bool whole = error == std::errc() && end == digits.data() + digits.size();
  if (whole && value >= lowest && value <= highest) return value;
  fail(ErrorCode::invalid_argument,
       "option '{}' of device '{}' is '{}'; give a number from {} to {}", key, name, digits, lowest,
       highest);
}

int DeviceDescription::threads() const {
  const double count = number("threads", 1, 1, 256);
  if (count == std::floor(count)) return static_cast<int>(count);
  fail(ErrorCode::invalid_argument, "device '{}' cannot have {} threads; give a whole number", name,
       count);
}

}  // namespace amble::devices
