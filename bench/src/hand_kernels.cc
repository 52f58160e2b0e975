#include "bench/src/hand_kernels.h"

#include <algorithm>
#include <cstring>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include "bench/src/workload.h"

// The binary travels between machines, so it picks its instructions at start.
// ThreadSanitizer is not ready by then.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define MF_BENCH_WIDEST \
  __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define MF_BENCH_WIDEST
#endif

namespace mirrorfeed::bench {
namespace {

// Copies whole lines. Streaming ones go around the cache.
[[gnu::always_inline]] inline void CopyLines(const std::byte* in, int64_t size,
                                             Stores stores, std::byte* out) {
  if (stores == Stores::kMemcpy) {
    std::memcpy(out, in, size);
    return;
  }
#ifdef __x86_64__
  if (stores == Stores::kStreaming) {
    for (int64_t at = 0; at < size; at += 16) {
      _mm_stream_si128(
          reinterpret_cast<__m128i*>(out + at),
          _mm_load_si128(reinterpret_cast<const __m128i*>(in + at)));
    }
    return;
  }
#endif
  using Half = uint64_t __attribute__((vector_size(kLine / 2), may_alias));
  for (int64_t at = 0; at < size; at += sizeof(Half)) {
    *reinterpret_cast<Half*>(out + at) =
        *reinterpret_cast<const Half*>(in + at);
  }
}

[[gnu::always_inline]] inline void Prefetch(const std::byte* in, int64_t size,
                                            const Variant& variant) {
  for (int64_t at = 0; at < size; at += kLine) {
    if (variant.prefetch_level == 1) {
      __builtin_prefetch(in + at, /*rw=*/0, /*locality=*/3);
    } else {
      __builtin_prefetch(in + at, /*rw=*/0, /*locality=*/2);
    }
  }
}

[[gnu::always_inline]] inline void GatherRowsOf(int64_t row_bytes,
                                                const std::byte* source,
                                                const uint32_t* order,
                                                int64_t count, Variant variant,
                                                std::byte* out) {
  const int64_t ahead = variant.prefetch_bytes / std::max(row_bytes, kLine);
  const Stores stores =
      row_bytes % kLine == 0 ? variant.stores : Stores::kMemcpy;
  for (int64_t i = 0; i < count; ++i) {
    // Within a longer row, the hardware's prefetcher takes over.
    if (ahead > 0)
      Prefetch(source + order[i + ahead] * row_bytes, row_bytes, variant);
    CopyLines(source + order[i] * row_bytes, row_bytes, stores,
              out + i * row_bytes);
  }
}

// Without AVX-512, loading eight pixels at a time beats the compiler's loop.
bool HasNarrowVectors() {
#ifdef __x86_64__
  return !__builtin_cpu_supports("avx512f");
#else
  return false;
#endif
}

[[gnu::always_inline]] inline void NormalizeByEights(const uint8_t* in,
                                                     const std::byte* later,
                                                     const Variant& variant,
                                                     float* out) {
  using Ints = int32_t __attribute__((vector_size(32)));
  using Floats = float __attribute__((vector_size(32), may_alias));
  static_assert(kPixels % 8 == 0);
  const auto line = [&](int64_t first,
                        int64_t count) __attribute__((always_inline)) {
    Prefetch(later + first, 1, variant);
    for (int64_t p = first; p < first + count; p += 8) {
      const uint8_t* const at = in + p;
      const Ints wide = {at[0], at[1], at[2], at[3],
                         at[4], at[5], at[6], at[7]};
      *reinterpret_cast<Floats*>(out + p) =
          (__builtin_convertvector(wide, Floats) - kPixelMean) *
          (1 / kPixelDeviation);
    }
  };
  constexpr int64_t kWhole = kPixels / kLine * kLine;
  for (int64_t first = 0; first < kWhole; first += kLine) line(first, kLine);
  line(kWhole, kPixels - kWhole);
}

}  // namespace

MF_BENCH_WIDEST void GatherSlices(const std::byte* source,
                                  const uint32_t* order, int64_t count,
                                  Variant variant, std::byte* out) {
  const int64_t ahead = variant.prefetch_bytes / kSliceBytes;
  for (int64_t i = 0; i < count; ++i) {
    Prefetch(source + order[i + ahead] * kSliceBytes, kSliceBytes, variant);
    CopyLines(source + order[i] * kSliceBytes, kSliceBytes, variant.stores,
              out + i * kSliceBytes);
  }
}

MF_BENCH_WIDEST void CopySlices(const std::byte* in, int64_t count,
                                Variant variant, std::byte* out) {
  if (variant.stores == Stores::kMemcpy) {
    std::memcpy(out, in, count * kSliceBytes);
    return;
  }
  const int64_t ahead = variant.prefetch_bytes / kSliceBytes;
  for (int64_t i = 0; i < count; ++i) {
    Prefetch(in + std::min(i + ahead, count - 1) * kSliceBytes, kSliceBytes,
             variant);
    CopyLines(in + i * kSliceBytes, kSliceBytes, variant.stores,
              out + i * kSliceBytes);
  }
}

MF_BENCH_WIDEST void GatherImages(const std::byte* source,
                                  const uint32_t* order, int64_t count,
                                  Variant variant, std::byte* out) {
  constexpr int64_t kRowBytes = kPixels * sizeof(float);
  const int64_t ahead = variant.prefetch_bytes / kPixels;
  const bool streams = variant.stores == Stores::kStreaming;
  const bool by_eights = HasNarrowVectors();
  alignas(kLine) std::array<std::byte, kRowBytes> scratch;
  for (int64_t i = 0; i < count; ++i, out += kRowBytes) {
    const std::byte* const later = source + order[i + ahead] * kPixels;
    const auto* __restrict pixels =
        reinterpret_cast<const uint8_t*>(source + order[i] * kPixels);
    auto* __restrict row =
        reinterpret_cast<float*>(streams ? scratch.data() : out);
    if (by_eights) {
      NormalizeByEights(pixels, later, variant, row);
    } else {
      Prefetch(later, kPixels, variant);
      for (int64_t p = 0; p < kPixels; ++p)
        row[p] = (pixels[p] - kPixelMean) * (1 / kPixelDeviation);
    }
    if (streams) CopyLines(scratch.data(), kRowBytes, Stores::kStreaming, out);
  }
}

MF_BENCH_WIDEST void GatherWindows(const uint16_t* source,
                                   const uint32_t* order, int64_t count,
                                   Variant variant,
                                   std::array<std::byte*, 2> out) {
  constexpr int64_t kRowBytes = kWindowTokens * sizeof(int32_t);
  constexpr int64_t kWindowBytes = (kWindowTokens + 1) * sizeof(uint16_t);
  const int64_t ahead = variant.prefetch_bytes / kWindowBytes;
  constexpr int64_t kLineTokens = kLine / sizeof(uint16_t);
  constexpr int64_t kWideBytes = kLineTokens * sizeof(int32_t);
  const bool streams = variant.stores == Stores::kStreaming;
  alignas(kLine) std::array<std::byte, kWideBytes> scratch;
  for (int64_t i = 0; i < count; ++i) {
    const uint16_t* const window = source + order[i] * kWindowTokens;
    const uint16_t* const later = source + order[i + ahead] * kWindowTokens;
    // A line at a time, which is faster than asking for a whole window at once.
    for (int64_t first = 0; first < kWindowTokens; first += kLineTokens) {
      Prefetch(reinterpret_cast<const std::byte*>(later + first), kLine,
               variant);
      for (const int field : {0, 1}) {
        const uint16_t* __restrict tokens = window + first + field;
        std::byte* const to =
            out[field] + i * kRowBytes + first * sizeof(int32_t);
        auto* __restrict wide =
            reinterpret_cast<int32_t*>(streams ? scratch.data() : to);
        for (int64_t t = 0; t < kLineTokens; ++t) wide[t] = tokens[t];
        if (streams)
          CopyLines(scratch.data(), kWideBytes, Stores::kStreaming, to);
      }
    }
    Prefetch(reinterpret_cast<const std::byte*>(later + kWindowTokens), 1,
             variant);
  }
}

MF_BENCH_WIDEST void CountFrom(int64_t first, int64_t count, std::byte* out) {
  auto* const values = reinterpret_cast<int64_t*>(out);
  for (int64_t i = 0; i < count; ++i) values[i] = first + i;
}

MF_BENCH_WIDEST void GatherSizedRows(const std::byte* source, int64_t row_bytes,
                                     const uint32_t* order, int64_t count,
                                     Variant variant, std::byte* out) {
  // A loop for one workload would know its size, and so not call memcpy.
  if (row_bytes == 4) {
    GatherRowsOf(4, source, order, count, variant, out);
  } else if (row_bytes == 8) {
    GatherRowsOf(8, source, order, count, variant, out);
  } else if (row_bytes == 24) {
    GatherRowsOf(24, source, order, count, variant, out);
  } else {
    GatherRowsOf(row_bytes, source, order, count, variant, out);
  }
}

}  // namespace mirrorfeed::bench
