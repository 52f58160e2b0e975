// The arithmetic of collectives among replicas that share a device.

#ifndef MIRRORFEED_KERNELS_COMBINE_H_
#define MIRRORFEED_KERNELS_COMBINE_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/interface/convert.h"
#include "kernels/interface/host_device.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/dtype.h"

struct CUstream_st;

namespace mirrorfeed::internal {

enum class ReduceOp : uint8_t { kSum, kMin, kMax };

// Reduces the inputs value by value, in their order, divides by `divisor`, and
// writes the result to each output, which may be an input too. With no input it
// writes zeros. The dtype is one that NCCL has.
struct Combine {
  static constexpr int kMaxTensors = 8;

  DType dtype = DType::kUInt8;
  ReduceOp op = ReduceOp::kSum;
  int64_t count = 0;
  // For floats only. The weight is that of each input but the first.
  double weight = 1;
  double divisor = 1;
  int in_count = 0;
  int out_count = 0;
  const std::byte* in[kMaxTensors] = {};
  std::byte* out[kMaxTensors] = {};
};

// It gives the same bits for (b, a), as workers that reduce in either order
// need. Min and max pass over NaN.
template <typename T>
MF_HOST_DEVICE T ReducePair(ReduceOp op, T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (op == ReduceOp::kSum)
      return static_cast<T>(static_cast<uint64_t>(a) +
                            static_cast<uint64_t>(b));
    return (a < b) == (op == ReduceOp::kMin) ? a : b;
  } else {
    if (op == ReduceOp::kSum) return Canonical(a + b);
    // NOLINTNEXTLINE(misc-redundant-expression): isnan, for the device too.
    if (a != a || b != b) return Canonical(a != a ? b : a);
    // Of two zeros, the negative one is less.
    const bool is_less = a < b || (a == b && 1 / a < 1 / b);
    return is_less == (op == ReduceOp::kMin) ? a : b;
  }
}

// Does `count` values from `first` on, at most `kMax`: one for a GPU's thread,
// and on a CPU so many that each loop vectorises.
template <typename T, int kMax>
MF_HOST_DEVICE void CombineValues(const Combine& combine, int64_t first,
                                  int count) {
  using Wide = std::conditional_t<kIsHalf<T>, float, T>;
  constexpr bool kIsReal = std::is_floating_point_v<Wide>;
  Wide results[kMax] = {};
  for (int tensor = 0; tensor < combine.in_count; ++tensor) {
    const T* const in = reinterpret_cast<const T*>(combine.in[tensor]) + first;
    const Wide weight = kIsReal ? static_cast<Wide>(combine.weight) : 1;
    for (int i = 0; i < count; ++i) {
      const auto value = Convert<Wide>(in[i]);
      results[i] = tensor == 0 ? value
                               : ReducePair<Wide>(combine.op, results[i],
                                                  value * weight);
    }
  }
  if constexpr (kIsReal) {
    const auto divisor = static_cast<Wide>(combine.divisor);
    for (int i = 0; i < count && divisor != 1; ++i)
      results[i] = Canonical(results[i] / divisor);
  }
  for (int tensor = 0; tensor < combine.out_count; ++tensor) {
    T* const out = reinterpret_cast<T*>(combine.out[tensor]) + first;
    for (int i = 0; i < count; ++i) out[i] = Convert<T>(results[i]);
  }
}

template <typename T>
inline constexpr bool kCanCombine = std::is_arithmetic_v<T> || kIsHalf<T>;

// For devices whose memory is the host's.
void RunCombine(const Combine& combine);

// As LaunchResidentGather.
int LaunchCombine(const Combine& combine, CUstream_st* stream);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_COMBINE_H_
