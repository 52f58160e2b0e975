// Reading rows that are scattered in memory, several at a time.

#ifndef MIRRORFEED_KERNELS_PREFETCH_H_
#define MIRRORFEED_KERNELS_PREFETCH_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace mirrorfeed::internal {

inline constexpr int64_t kCacheLine = 64;
// Past this much of a row, the hardware's prefetcher has taken over.
inline constexpr int64_t kPrefetchedBytes = 2048;

// Into the second-level cache, which keeps more misses in flight than the
// first. Unless it is inlined early, GCC finds that it has no effect and drops
// it.
template <bool kIntoFirstLevel = false>
[[gnu::always_inline]] inline void PrefetchLine(const void* byte) {
  __builtin_prefetch(byte, /*rw=*/0, /*locality=*/kIntoFirstLevel ? 3 : 2);
}

// AMD's first-level caches keep enough in flight too, and a gather is then a
// tenth faster.
inline bool PrefersFirstLevel() {
#ifdef __x86_64__
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

template <bool kIntoFirstLevel = false>
[[gnu::always_inline]] inline void PrefetchRow(const void* row, int64_t bytes) {
  const auto* const start = static_cast<const std::byte*>(row);
  bytes = std::min(bytes, kPrefetchedBytes);
  for (int64_t at = 0; at < bytes; at += kCacheLine)
    PrefetchLine<kIntoFirstLevel>(start + at);
  if (bytes > 0) PrefetchLine<kIntoFirstLevel>(start + bytes - 1);
}

// How far to run ahead, so that enough lines are on their way.
inline int64_t RowsAhead(int64_t row_bytes) {
  constexpr int64_t kLinesAhead = 128;
  return kLinesAhead / (1 + std::min(row_bytes, kPrefetchedBytes) / kCacheLine);
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_PREFETCH_H_
