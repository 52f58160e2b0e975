// How pipeline files and messages spell a Compression.

#ifndef MIRRORFEED_IO_COMPRESSION_NAMES_H_
#define MIRRORFEED_IO_COMPRESSION_NAMES_H_

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

#include "mirrorfeed/file_patterns.h"

namespace mirrorfeed::internal {

// In the order of the enumerators.
inline constexpr std::array kCompressionNames = {"none", "gzip", "zlib"};

inline std::string_view CompressionName(Compression compression) {
  return kCompressionNames[static_cast<size_t>(compression)];
}

// None for one that cannot be read, such as "zstd".
inline std::optional<Compression> CompressionNamed(std::string_view name) {
  for (size_t i = 0; i < kCompressionNames.size(); ++i) {
    if (name == kCompressionNames[i]) return static_cast<Compression>(i);
  }
  return std::nullopt;
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_IO_COMPRESSION_NAMES_H_
