#include "kernels/src/gather.h"

#include <algorithm>
#include <cstring>
#include <iterator>

#include "kernels/src/simd.h"

namespace mirrorfeed::internal {
namespace {

constexpr int64_t kCacheLine = 64;
// How far the prefetches run ahead of the copy, in cache lines.
constexpr int64_t kLinesAhead = 128;
// Past this much of a row, the hardware's prefetcher has taken over.
constexpr int64_t kPrefetchedBytes = 2048;
constexpr int64_t kVector = 32;

// One load and one store with AVX2, where a memcpy of this size is two of each.
void CopyVector(std::byte* to, const std::byte* from) {
  using Vector [[gnu::vector_size(kVector), gnu::aligned(1), gnu::may_alias]] =
      uint64_t;
  *reinterpret_cast<Vector*>(to) = *reinterpret_cast<const Vector*>(from);
}

// Calls `loop` with a function that copies `bytes`, compiled for that size
// where a call to memcpy would cost more than the copy.
template <typename Loop>
void WithCopier(int64_t bytes, Loop loop) {
  const auto fixed = [&]<size_t kBytes>() {
    loop([](std::byte* to, const std::byte* from) {
      std::memcpy(to, from, kBytes);
    });
  };
  if (bytes == 1) {
    fixed.template operator()<1>();
  } else if (bytes == 2) {
    fixed.template operator()<2>();
  } else if (bytes == 4) {
    fixed.template operator()<4>();
  } else if (bytes == 8) {
    fixed.template operator()<8>();
  } else if (bytes == 16) {
    fixed.template operator()<16>();
  } else if (bytes >= kVector && bytes <= kPrefetchedBytes) {
    loop([last = bytes - kVector](std::byte* to, const std::byte* from) {
      for (int64_t at = 0; at < last; at += kVector) {
        CopyVector(to + at, from + at);
      }
      CopyVector(to + last, from + last);
    });
  } else {
    loop([bytes](std::byte* to, const std::byte* from) {
      std::memcpy(to, from, bytes);
    });
  }
}

// Into the second-level cache, which keeps more misses in flight than the
// first. Unless it is inlined early, GCC finds that it has no effect and drops
// it.
[[gnu::always_inline]] inline void Prefetch(const std::byte* row,
                                            int64_t bytes) {
  const auto start = reinterpret_cast<uintptr_t>(row);
  for (uintptr_t line = start - start % kCacheLine; line < start + bytes;
       line += kCacheLine) {
    __builtin_prefetch(reinterpret_cast<void*>(line), /*rw=*/0, /*locality=*/2);
  }
}

}  // namespace

void GatherRows(const StridedRows& source, std::span<const int64_t> rows,
                std::byte* out) {
  if (source.row_bytes == 0) return;
  WithCopier(source.row_bytes, [&](auto copy) {
    RunVectorized([source, rows, out, copy] {
      const int64_t count = std::ssize(rows);
      const int64_t prefetched = std::min(source.row_bytes, kPrefetchedBytes);
      const int64_t ahead =
          std::min(count, kLinesAhead / (1 + prefetched / kCacheLine));
      for (int64_t i = 0; i < ahead; ++i) Prefetch(source[rows[i]], prefetched);
      for (int64_t i = 0; i < count; ++i) {
        if (i + ahead < count) Prefetch(source[rows[i + ahead]], prefetched);
        copy(out + i * source.row_bytes, source[rows[i]]);
      }
    });
  });
}

void GatherStrided(const std::byte* in, std::span<const int64_t> shape,
                   std::span<const int64_t> strides, int64_t value_bytes,
                   std::byte* out) {
  if (std::ranges::find(shape, 0) != shape.end()) return;
  // Trailing axes that are already contiguous move as one value.
  size_t rank = shape.size();
  while (rank > 0 && strides[rank - 1] == value_bytes) {
    value_bytes *= shape[--rank];
  }
  WithCopier(value_bytes, [&](auto copy) {
    const auto walk = [&](auto& self, const std::byte* from,
                          size_t axis) -> void {
      const int64_t length = shape[axis];
      const int64_t stride = strides[axis];
      if (axis + 1 < rank) {
        for (int64_t i = 0; i < length; ++i) {
          self(self, from + i * stride, axis + 1);
        }
        return;
      }
      std::byte* const to = out;
      const int64_t bytes = value_bytes;
      for (int64_t i = 0; i < length; ++i) {
        copy(to + i * bytes, from + i * stride);
      }
      out += length * bytes;
    };
    if (rank == 0) {
      copy(out, in);
    } else {
      walk(walk, in, 0);
    }
  });
}

}  // namespace mirrorfeed::internal
