#ifndef MIRRORFEED_KERNELS_INTERFACE_TRANSPOSE_H_
#define MIRRORFEED_KERNELS_INTERFACE_TRANSPOSE_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace mirrorfeed::internal {
namespace transpose_detail {

using Lines = std::span<const std::byte* const>;
using MutableLines = std::span<std::byte* const>;

// The values in one line of a square that is turned in registers.
template <size_t kBytes>
inline constexpr size_t kSide = kBytes >= 4 ? 16 / kBytes : 1;

// The square that starts at value `j` of line `i`.
template <size_t kBytes>
[[gnu::always_inline]] inline void TurnSquare(Lines in, size_t i,
                                              MutableLines out, size_t j) {
  using Words [[gnu::vector_size(16)]] = uint32_t;
  if constexpr (kBytes < 4) {
    std::memcpy(out[j] + i * kBytes, in[i] + j * kBytes, kBytes);
  } else {
    const auto load = [&](size_t line) {
      Words words;
      std::memcpy(&words, in[i + line] + j * kBytes, sizeof(words));
      return words;
    };
    const auto store_halves = [&](size_t line, Words a, Words b) {
      const Words low = __builtin_shufflevector(a, b, 0, 1, 4, 5);
      const Words high = __builtin_shufflevector(a, b, 2, 3, 6, 7);
      std::memcpy(out[j + line] + i * kBytes, &low, sizeof(low));
      std::memcpy(out[j + line + 1] + i * kBytes, &high, sizeof(high));
    };
    const Words a = load(0);
    const Words b = load(1);
    if constexpr (kBytes == 8) {
      store_halves(0, a, b);
    } else {
      const Words c = load(2);
      const Words d = load(3);
      store_halves(0, __builtin_shufflevector(a, b, 0, 4, 1, 5),
                   __builtin_shufflevector(c, d, 0, 4, 1, 5));
      store_halves(2, __builtin_shufflevector(a, b, 2, 6, 3, 7),
                   __builtin_shufflevector(c, d, 2, 6, 3, 7));
    }
  }
}

template <size_t kBytes>
void Transpose(Lines in, MutableLines out) {
  constexpr size_t kStep = kSide<kBytes>;
  const size_t whole_in = in.size() - in.size() % kStep;
  const size_t whole_out = out.size() - out.size() % kStep;
  // Long lines may lie a power of two apart, and so evict one another from the
  // cache. So it goes along a few of them at a time.
  if (in.size() < out.size()) {
    for (size_t i = 0; i < whole_in; i += kStep) {
      for (size_t j = 0; j < whole_out; j += kStep)
        TurnSquare<kBytes>(in, i, out, j);
    }
  } else {
    for (size_t j = 0; j < whole_out; j += kStep) {
      for (size_t i = 0; i < whole_in; i += kStep)
        TurnSquare<kBytes>(in, i, out, j);
    }
  }
  const auto copy = [&](size_t first_in, size_t end_in, size_t first_out) {
    for (size_t j = first_out; j < out.size() && first_in < end_in; ++j) {
      for (size_t i = first_in; i < end_in; ++i)
        std::memcpy(out[j] + i * kBytes, in[i] + j * kBytes, kBytes);
    }
  };
  copy(0, whole_in, whole_out);
  copy(whole_in, in.size(), 0);
}

}  // namespace transpose_detail

// Copies value j of line i of `in` to value i of line j of `out`. Values have
// 1, 2, 4 or 8 bytes, and any alignment.
inline void TransposeLines(std::span<const std::byte* const> in,
                           std::span<std::byte* const> out,
                           int64_t value_bytes) {
  switch (value_bytes) {
    case 1:
      return transpose_detail::Transpose<1>(in, out);
    case 2:
      return transpose_detail::Transpose<2>(in, out);
    case 4:
      return transpose_detail::Transpose<4>(in, out);
    default:
      return transpose_detail::Transpose<8>(in, out);
  }
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_INTERFACE_TRANSPOSE_H_
