#include "kernels/interface/combine.h"

#include <algorithm>
#include <cstdint>

#include "kernels/interface/simd.h"

namespace mirrorfeed::internal {

void RunCombine(const Combine& combine) {
  VisitNumeric(combine.dtype, [&combine]<typename T>(T) {
    if constexpr (kCanCombine<T>) {
      RunVectorized([combine] {
        constexpr int kTile = 512;
        for (int64_t first = 0; first < combine.count; first += kTile) {
          CombineValues<T, kTile>(combine, first,
                                  static_cast<int>(std::min<int64_t>(
                                      kTile, combine.count - first)));
        }
      });
    }
  });
}

}  // namespace mirrorfeed::internal
