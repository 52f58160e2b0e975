#include "io/interface/crc32c.h"

#include <isa-l/crc.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace mirrorfeed::internal {

uint32_t UpdateCrc32c(uint32_t crc, std::string_view bytes) {
  // ISA-L takes the size as an int, and only reads through its pointer.
  constexpr size_t kMaxPart = size_t{1} << 30;
  while (!bytes.empty()) {
    const std::string_view part = bytes.substr(0, kMaxPart);
    crc = crc32_iscsi(
        reinterpret_cast<unsigned char*>(const_cast<char*>(part.data())),
        static_cast<int>(part.size()), crc);
    bytes.remove_prefix(part.size());
  }
  return crc;
}

}  // namespace mirrorfeed::internal
