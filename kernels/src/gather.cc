#include "kernels/interface/gather.h"

#include <algorithm>
#include <cstring>
#include <iterator>

#include "kernels/interface/prefetch.h"
#include "kernels/interface/simd.h"

namespace mirrorfeed::internal {
namespace {

constexpr int64_t kVector = 32;
constexpr int64_t kMaxUnrolledLines = 8;

template <int64_t kBytes>
[[gnu::always_inline]] inline void CopyFixed(std::byte* to,
                                             const std::byte* from) {
  // One load and one store with AVX2, where a memcpy is two of each.
  using Vector [[gnu::vector_size(kVector), gnu::aligned(1), gnu::may_alias]] =
      uint64_t;
  if constexpr (kBytes < kVector) {
    std::memcpy(to, from, kBytes);
  } else {
    *reinterpret_cast<Vector*>(to) = *reinterpret_cast<const Vector*>(from);
    CopyFixed<kBytes - kVector>(to + kVector, from + kVector);
  }
}

// Moves rows of kHead to kHead + kTail bytes with no loop, as a head and a tail
// that may overlap. With fewer instructions for a row, the CPU has more rows in
// flight.
template <int64_t kHead, int64_t kTail>
struct ShortRows {
  template <bool kIntoFirstLevel>
  [[gnu::always_inline]] void Prefetch(const std::byte* row) const {
    for (int64_t at = 0; at < kHead + kTail; at += kCacheLine) {
      PrefetchLine<kIntoFirstLevel>(row + at);
    }
    if constexpr (kTail > 0) PrefetchLine<kIntoFirstLevel>(row + bytes - 1);
  }
  void Copy(std::byte* to, const std::byte* from) const {
    CopyFixed<kHead>(to, from);
    CopyFixed<kTail>(to + bytes - kTail, from + bytes - kTail);
  }

  int64_t bytes;
};

struct LongRows {
  template <bool kIntoFirstLevel>
  [[gnu::always_inline]] void Prefetch(const std::byte* row) const {
    PrefetchRow<kIntoFirstLevel>(row, bytes);
  }
  void Copy(std::byte* to, const std::byte* from) const {
    if (bytes > kPrefetchedBytes) {
      std::memcpy(to, from, bytes);
      return;
    }
    const int64_t last = bytes - kCacheLine;
    for (int64_t at = 0; at < last; at += kCacheLine) {
      CopyFixed<kCacheLine>(to + at, from + at);
    }
    CopyFixed<kCacheLine>(to + last, from + last);
  }

  int64_t bytes;
};

// Calls `loop` with the mover that suits rows of `bytes`, which is at least
// kHead.
template <int64_t kHead = 1, typename Loop>
void WithMover(int64_t bytes, Loop loop) {
  if constexpr (kHead == kMaxUnrolledLines * kCacheLine) {
    loop(LongRows{bytes});
  } else if constexpr (kHead < kVector) {
    if (bytes == kHead) return loop(ShortRows<kHead, 0>{bytes});
    if (bytes < 2 * kHead) return loop(ShortRows<kHead, kHead>{bytes});
    WithMover<2 * kHead>(bytes, loop);
  } else {
    constexpr int64_t kTail = std::min(kHead, kCacheLine);
    if (bytes <= kHead + kTail) return loop(ShortRows<kHead, kTail>{bytes});
    WithMover<kHead + kTail>(bytes, loop);
  }
}

template <bool kIntoFirstLevel, typename Mover>
void GatherWith(Mover mover, StridedRows source, std::span<const int64_t> rows,
                std::byte* out) {
  RunVectorized([=] {
    const int64_t count = std::ssize(rows);
    const int64_t ahead = std::min(count, RowsAhead(mover.bytes));
    for (int64_t i = 0; i < ahead; ++i)
      mover.template Prefetch<kIntoFirstLevel>(source[rows[i]]);
    for (int64_t i = 0; i < count; ++i) {
      if (i + ahead < count)
        mover.template Prefetch<kIntoFirstLevel>(source[rows[i + ahead]]);
      mover.Copy(out + i * mover.bytes, source[rows[i]]);
    }
  });
}

}  // namespace

void GatherRows(const StridedRows& source, std::span<const int64_t> rows,
                std::byte* out) {
  if (source.row_bytes == 0) return;
  WithMover(source.row_bytes, [&](auto mover) {
    if (PrefersFirstLevel()) return GatherWith<true>(mover, source, rows, out);
    GatherWith<false>(mover, source, rows, out);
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
  WithMover(value_bytes, [&](auto mover) {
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
        mover.Copy(to + i * bytes, from + i * stride);
      }
      out += length * bytes;
    };
    if (rank == 0) {
      mover.Copy(out, in);
    } else {
      walk(walk, in, 0);
    }
  });
}

}  // namespace mirrorfeed::internal
