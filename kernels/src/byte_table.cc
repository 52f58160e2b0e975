#include "kernels/interface/byte_table.h"

#include <algorithm>
#include <cassert>
#include <iterator>

#include "kernels/interface/simd.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace mirrorfeed::internal {

ByteTable::ByteTable(std::span<const std::byte> results)
    : value_bytes_(std::ssize(results) / kEntries) {
  assert(IsSupported() && value_bytes_ <= kMaxValueBytes);
  for (int64_t i = 0; i < std::ssize(results); ++i)
    planes_[i % value_bytes_ * kEntries + i / value_bytes_] = results[i];
}

#ifdef __x86_64__
#define MF_VBMI gnu::target("avx512bw,avx512vbmi,bmi2")

namespace {

constexpr int64_t kKeysAtOnce = 64;

[[MF_VBMI]] inline __mmask64 FirstLanes(int64_t count) {
  return _bzhi_u64(~uint64_t{0}, std::clamp<int64_t>(count, 0, kKeysAtOnce));
}

// Looks up 64 bytes in each of kBytes planes, and interleaves the results.
template <int64_t kBytes>
class Lookup {
 public:
  [[MF_VBMI]] explicit Lookup(const std::byte* planes) {
    for (int64_t i = 0; i < 4 * kBytes; ++i)
      quarters_[i] = _mm512_loadu_si512(planes + i * kKeysAtOnce);
    // Interleaving works within 16 bytes, so the input is shuffled to suit.
    alignas(kKeysAtOnce) std::array<uint8_t, kKeysAtOnce> order;
    constexpr int64_t kRun = 16 / kBytes;
    for (int64_t i = 0; i < kKeysAtOnce; ++i)
      order[i] =
          i % 16 / kRun * (kKeysAtOnce / kBytes) + i / 16 * kRun + i % kRun;
    order_ = _mm512_load_si512(order.data());
  }

  // Reads and writes only `count` values.
  [[MF_VBMI, gnu::always_inline]] void Run(const std::byte* in, int64_t count,
                                           std::byte* out) const {
    const __m512i keys = _mm512_maskz_permutexvar_epi8(
        ~__mmask64{0}, order_,
        count == kKeysAtOnce ? _mm512_loadu_si512(in)
                             : _mm512_maskz_loadu_epi8(FirstLanes(count), in));
    if constexpr (kBytes == 1) {
      Store(0, Plane(0, keys), count, out);
    } else {
      const __m512i first = Plane(0, keys);
      const __m512i second = Plane(1, keys);
      const __m512i low = _mm512_unpacklo_epi8(first, second);
      const __m512i high = _mm512_unpackhi_epi8(first, second);
      if constexpr (kBytes == 2) {
        Store(0, low, count, out);
        Store(1, high, count, out);
      } else {
        const __m512i third = Plane(2, keys);
        const __m512i fourth = Plane(3, keys);
        const __m512i upper_low = _mm512_unpacklo_epi8(third, fourth);
        const __m512i upper_high = _mm512_unpackhi_epi8(third, fourth);
        Store(0, _mm512_unpacklo_epi16(low, upper_low), count, out);
        Store(1, _mm512_unpackhi_epi16(low, upper_low), count, out);
        Store(2, _mm512_unpacklo_epi16(high, upper_high), count, out);
        Store(3, _mm512_unpackhi_epi16(high, upper_high), count, out);
      }
    }
  }

 private:
  [[MF_VBMI, gnu::always_inline]] static void Store(int64_t part,
                                                    __m512i values,
                                                    int64_t count,
                                                    std::byte* out) {
    const int64_t at = part * kKeysAtOnce;
    if (count == kKeysAtOnce) {
      _mm512_storeu_si512(out + at, values);
    } else if (at < count * kBytes) {
      _mm512_mask_storeu_epi8(out + at, FirstLanes(count * kBytes - at),
                              values);
    }
  }

  [[MF_VBMI, gnu::always_inline]] __m512i Plane(int64_t plane,
                                                __m512i keys) const {
    const __m512i* const quarter = &quarters_[4 * plane];
    return _mm512_mask_blend_epi8(
        _mm512_movepi8_mask(keys),
        _mm512_permutex2var_epi8(quarter[0], keys, quarter[1]),
        _mm512_permutex2var_epi8(quarter[2], keys, quarter[3]));
  }

  // std::array would drop the vectors' attributes.
  __m512i quarters_[4 * kBytes];  // NOLINT(modernize-avoid-c-arrays)
  __m512i order_;
};

template <int64_t kBytes>
[[MF_VBMI]] void LookUpRows(const std::byte* planes,
                            std::span<const std::byte* const> rows,
                            int64_t count, std::byte* out) {
  constexpr int64_t kBytesAhead = 4096;
  const Lookup<kBytes> lookup(planes);
  const size_t ahead = 1 + kBytesAhead / std::max(count, kKeysAtOnce);
  for (size_t row = 0; row < rows.size(); ++row, out += count * kBytes) {
    const std::byte* const in = rows[row];
    // A line at a time, which stalls less than asking for a whole row.
    const std::byte* const later = rows[std::min(row + ahead, rows.size() - 1)];
    int64_t at = 0;
    for (; at + kKeysAtOnce <= count; at += kKeysAtOnce) {
      __builtin_prefetch(later + at);
      lookup.Run(in + at, kKeysAtOnce, out + at * kBytes);
    }
    __builtin_prefetch(later + at);
    if (at == count) continue;
    __builtin_prefetch(later + count - 1);
    lookup.Run(in + at, count - at, out + at * kBytes);
  }
}

}  // namespace

bool ByteTable::IsSupported() {
  return HasAvx512() && __builtin_cpu_supports("avx512vbmi");
}

void ByteTable::ApplyToRows(std::span<const std::byte* const> rows,
                            int64_t count, std::byte* out) const {
  const auto look_up = value_bytes_ == 1   ? LookUpRows<1>
                       : value_bytes_ == 2 ? LookUpRows<2>
                                           : LookUpRows<4>;
  look_up(planes_.data(), rows, count, out);
}
#else
bool ByteTable::IsSupported() { return false; }

void ByteTable::ApplyToRows(std::span<const std::byte* const> rows,
                            int64_t count, std::byte* out) const {
  for (const std::byte* const row : rows) {
    for (const std::byte key : std::span(row, count)) {
      for (int64_t plane = 0; plane < value_bytes_; ++plane)
        *out++ = planes_[plane * kEntries + std::to_integer<int>(key)];
    }
  }
}
#endif

}  // namespace mirrorfeed::internal
