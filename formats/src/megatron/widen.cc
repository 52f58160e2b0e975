#include "formats/src/megatron/widen.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "kernels/interface/numeric.h"
#include "kernels/interface/prefetch.h"
#include "kernels/interface/simd.h"

namespace mirrorfeed::internal {
namespace {

// Returns how many do not fit.
template <typename Token>
int32_t WidenSome(const std::byte* __restrict tokens, int64_t count,
                  int32_t* __restrict out) {
  int32_t misfits = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto token = Load<Token>(tokens + i * sizeof(Token));
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): tokens, not text.
    out[i] = static_cast<int32_t>(token);
    misfits += std::in_range<int32_t>(token) ? 0 : 1;
  }
  return misfits;
}

template <typename Token>
bool WidenAll(const std::byte* tokens, int64_t count, int32_t* out,
              std::span<const std::byte> later) {
  bool all_fit = true;
  RunWidest([=, &all_fit] {
    constexpr int64_t kBlock = 32;
    if (count < kBlock) {
      all_fit = WidenSome<Token>(tokens, count, out) == 0;
      PrefetchRow(later.data(), std::ssize(later));
      return;
    }
    // To write some twice is quicker than a loop over the last few.
    int32_t misfits = 0;
    int64_t asked = 0;
    for (int64_t next = 0; next < count; next += kBlock) {
      // A line at a time, since asking for all would hold up the stores.
      if (asked < std::ssize(later)) PrefetchLine(&later[asked]);
      asked += kCacheLine;
      const int64_t first = std::min(next, count - kBlock);
      misfits |=
          WidenSome<Token>(tokens + first * sizeof(Token), kBlock, out + first);
    }
    if (asked < std::ssize(later))
      PrefetchRow(&later[asked],
                  std::min(std::ssize(later), kPrefetchedBytes) - asked);
    all_fit = misfits == 0;
  });
  return all_fit;
}

}  // namespace

std::optional<std::string> WidenTokens(DType dtype, const std::byte* tokens,
                                       int64_t count, int32_t* out,
                                       std::span<const std::byte> later) {
  std::optional<std::string> misfit;
  VisitNumeric(dtype, [&]<typename Token>(Token) {
    if constexpr (std::is_integral_v<Token>) {
      if (WidenAll<Token>(tokens, count, out, later)) return;
      for (int64_t i = 0; i < count && !misfit; ++i) {
        const auto token = Load<Token>(tokens + i * sizeof(Token));
        if (!std::in_range<int32_t>(token)) misfit = std::to_string(token);
      }
    }
  });
  return misfit;
}

}  // namespace mirrorfeed::internal
