#include "formats/checksum.h"

#include <array>
#include <cstdint>
#include <utility>

#include "base/error.h"

namespace amble::formats {

// It takes eight bytes at a step.
std::string checksum(std::string_view bytes) {
  static const auto tables = [] {
    std::array<std::array<std::uint32_t, 256>, 8> result{};
    for (std::uint32_t byte = 0; byte < 256; ++byte) {
      std::uint32_t crc = byte;
      for (auto& table : result) {
        for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0xedb88320);
        table[byte] = crc;
      }
    }
    return result;
  }();
  std::uint32_t crc = ~0U;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    const std::uint64_t before = std::exchange(crc, 0);
    for (int i = 0; i < 8; ++i) crc ^= tables[7 - i][((before >> (8 * i)) ^ bytes[i]) & 0xff];
  }
  for (const char byte : bytes) crc = (crc >> 8) ^ tables[0][(crc ^ byte) & 0xff];
  return text("{:08x}", ~crc);
}

}  // namespace amble::formats
