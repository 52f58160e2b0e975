#include "kernels/interface/erasure.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernels/interface/convert.h"
#include "kernels/interface/numeric.h"
#include "kernels/interface/simd.h"

namespace mirrorfeed::internal {

void Erase(const Erasure& erasure, const PixelGrid& grid, DType dtype,
           std::byte* image) {
  if (erasure.part.empty()) return;
  constexpr int64_t kGroup = Erasure::kGroup;
  const Extent columns = erasure.part.columns;
  std::vector<float> row(columns.length * kGroup);
  for (size_t i = 0; i < row.size(); ++i)
    row[i] = erasure.constants[i % kGroup];
  std::vector<uint32_t> row_words(row.size());
  const int64_t step = grid.IndexOf(0, 1, 0);
  for (int32_t y = erasure.part.rows.start; y < erasure.part.rows.end(); ++y) {
    for (int64_t c = 0; c < grid.channels; ++c) {
      if (erasure.is_noise && c % kGroup == 0) {
        // Only as two loops is ValuesAt vectorised.
        RunWidest([=, words = row_words.data(), out = row.data()] {
          for (int32_t i = 0; i < columns.length; ++i)
            erasure.WordsAt(y, columns.start + i, c / kGroup,
                            words + i * kGroup);
          for (int64_t i = 0; i < columns.length * kGroup; i += 2)
            BoxMuller(words[i], words[i + 1], out + i);
        });
      }
      VisitNumeric(dtype, [&]<typename T>(T) {
        T* const to =
            reinterpret_cast<T*>(image) + grid.IndexOf(y, columns.start, c);
        for (int64_t i = 0; i < columns.length; ++i)
          to[i * step] = Convert<T>(row[i * kGroup + c % kGroup]);
      });
    }
  }
}

}  // namespace mirrorfeed::internal
