// The hand loop's inner loops. Each writes `count` rows to `out`, and may read
// `order` past its end, by one entry for each line of the prefetch distance.

#ifndef MIRRORFEED_BENCH_HAND_KERNELS_H_
#define MIRRORFEED_BENCH_HAND_KERNELS_H_

#include <array>
#include <cstddef>
#include <cstdint>

namespace mirrorfeed::bench {

inline constexpr int64_t kLine = 64;

enum class Stores : uint8_t { kMemcpy, kVector, kStreaming };

struct Variant {
  Stores stores;
  int64_t ring_mebibytes;
  int64_t prefetch_bytes;
  // Some cores keep more misses in flight for the second level than the first.
  int prefetch_level;
};

void GatherSlices(const std::byte* source, const uint32_t* order, int64_t count,
                  Variant variant, std::byte* out);
void CopySlices(const std::byte* in, int64_t count, Variant variant,
                std::byte* out);
void GatherImages(const std::byte* source, const uint32_t* order, int64_t count,
                  Variant variant, std::byte* out);
// `out` is the inputs and the targets.
void GatherWindows(const uint16_t* source, const uint32_t* order, int64_t count,
                   Variant variant, std::array<std::byte*, 2> out);
void CountFrom(int64_t first, int64_t count, std::byte* out);
// Rows that are not whole lines are copied with memcpy, in any variant.
void GatherSizedRows(const std::byte* source, int64_t row_bytes,
                     const uint32_t* order, int64_t count, Variant variant,
                     std::byte* out);

}  // namespace mirrorfeed::bench

#endif  // MIRRORFEED_BENCH_HAND_KERNELS_H_
