#ifndef MIRRORFEED_KERNELS_BYTE_TABLE_H_
#define MIRRORFEED_KERNELS_BYTE_TABLE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace mirrorfeed::internal {

// A function of one byte, as the table of its 256 results. However long the
// function is, applying it costs about as much as storing the results.
class ByteTable {
 public:
  static constexpr int64_t kEntries = 256;
  static constexpr int64_t kMaxValueBytes = 4;

  // Whether this CPU can hold the table in registers. If not, make none.
  static bool IsSupported();

  // `results` has kEntries values of 1, 2 or 4 bytes.
  explicit ByteTable(std::span<const std::byte> results);

  void Apply(const std::byte* in, int64_t count, std::byte* out) const {
    ApplyToRows({&in, 1}, count, out);
  }
  // For rows of `count` bytes that are scattered in memory. Their results
  // follow one another.
  void ApplyToRows(std::span<const std::byte* const> rows, int64_t count,
                   std::byte* out) const;

 private:
  int64_t value_bytes_;
  // The first byte of each result, then the second of each, and so on.
  std::array<std::byte, kMaxValueBytes * kEntries> planes_ = {};
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_BYTE_TABLE_H_
