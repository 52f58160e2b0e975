#ifndef MIRRORFEED_VISION_RASTER_FORMAT_H_
#define MIRRORFEED_VISION_RASTER_FORMAT_H_

#include <cstdint>

namespace mirrorfeed::internal {

enum class ColorModel : uint8_t {
  kGray,
  // Zero is white.
  kInvertedGray,
  kPalette,
  kRgb,
  kCmyk,
};

enum class AlphaKind : uint8_t { kNone, kStraight, kPremultiplied };

constexpr int ColorSamples(ColorModel model) {
  return model == ColorModel::kCmyk ? 4 : model == ColorModel::kRgb ? 3 : 1;
}

// What a file stores for each pixel. Decoded, the rows run from the top with no
// gaps, a pixel's samples lie together with any alpha last, and each sample is
// an unscaled uint8_t, or a uint16_t if it has over 8 bits.
//
// It crosses to the modules, so a change takes a new version of image_abi.h.
struct RasterFormat {
  int samples() const {
    return ColorSamples(model) + (alpha == AlphaKind::kNone ? 0 : 1);
  }
  int sample_bytes() const { return bits > 8 ? 2 : 1; }
  int pixel_bytes() const { return samples() * sample_bytes(); }

  int64_t height = 0;
  int64_t width = 0;
  ColorModel model = ColorModel::kRgb;
  AlphaKind alpha = AlphaKind::kNone;
  // Of a sample: up to 16, or 8 with a palette.
  int32_t bits = 8;
  // Whether compression has changed the values.
  bool is_lossy = false;
  // Red, green, blue and alpha.
  uint8_t palette[256][4] = {};
};

// An index that the file gives no colour is then opaque black.
inline void UsePalette(RasterFormat& format) {
  format.model = ColorModel::kPalette;
  for (auto& colour : format.palette) colour[3] = 255;
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_RASTER_FORMAT_H_
