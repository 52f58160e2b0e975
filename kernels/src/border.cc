#include "kernels/interface/border.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "kernels/src/pixel_copies.h"

namespace mirrorfeed::internal {

int64_t PixelAt(int64_t i, int64_t length, Border border) {
  if (i >= 0 && i < length) return i;
  if (border == Border::kConstant) return -1;
  if (border == Border::kEdge || length == 1) return i < 0 ? 0 : length - 1;
  const int64_t repeated = border == Border::kSymmetric ? 1 : 0;
  const int64_t period = 2 * (length - 1 + repeated);
  const int64_t phase = (i % period + period) % period;
  return phase < length ? phase : period - repeated - phase;
}

void CopyWithBorder(Pixels source, int64_t height, int64_t width,
                    const Rectangle& part, Border border,
                    std::span<const std::byte> fill, std::byte* out) {
  const int64_t start = part.columns.start;
  const int64_t end = part.columns.end();
  const int64_t inside = std::clamp<int64_t>(0, start, end);
  const int64_t beyond = std::clamp(width, start, end);
  WithPixelBytes(std::ssize(fill), [&](auto bytes) {
    const auto extend = [&](const std::byte* row, int64_t from, int64_t to) {
      for (int64_t x = from; x < to; ++x, out += bytes) {
        const int64_t pixel = row != nullptr ? PixelAt(x, width, border) : -1;
        std::memcpy(out, pixel < 0 ? fill.data() : row + pixel * bytes, bytes);
      }
    };
    for (int64_t y = part.rows.start; y < part.rows.end(); ++y) {
      const int64_t from = PixelAt(y, height, border);
      if (from < 0) {
        extend(nullptr, start, end);
        continue;
      }
      const std::byte* const row = source.data + from * source.pitch;
      extend(row, start, inside);
      if (beyond > inside)
        out = std::copy(row + inside * bytes, row + beyond * bytes, out);
      extend(row, beyond, end);
    }
  });
}

}  // namespace mirrorfeed::internal
