#include "base/interface/checksum.h"

#include <zlib.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/str_format.h"

namespace mirrorfeed::internal {

uint32_t Checksum(std::string_view bytes, uint32_t before) {
  if (bytes.empty())
    return before;  // zlib takes null as a call to start again.
  return crc32_z(before, reinterpret_cast<const Bytef*>(bytes.data()),
                 bytes.size());
}

std::string ChecksumText(uint32_t checksum) {
  return absl::StrFormat("#%08x", checksum);
}

}  // namespace mirrorfeed::internal
