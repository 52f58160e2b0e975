#include "vision/src/raster_reader.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// Red, green, blue and alpha, each over the whole range of a stored sample's
// type.
using Rgba = std::array<uint32_t, 4>;

// The arithmetic is Pillow's.
template <typename Stored>
Rgba ColorOf(const Stored* pixel, const RasterFormat& format) {
  constexpr uint32_t kFull = std::numeric_limits<Stored>::max();
  const uint32_t most = (1U << format.bits) - 1;
  const auto level = [&](int i) -> uint32_t {
    return most == kFull ? pixel[i] : (pixel[i] * kFull + most / 2) / most;
  };
  Rgba color = {0, 0, 0, kFull};
  switch (format.model) {
    case ColorModel::kGray:
      std::fill_n(color.begin(), 3, level(0));
      break;
    case ColorModel::kInvertedGray:
      std::fill_n(color.begin(), 3, kFull - level(0));
      break;
    case ColorModel::kPalette:
      std::ranges::copy(format.palette[pixel[0] & 255], color.begin());
      break;
    case ColorModel::kRgb:
      color = {level(0), level(1), level(2), kFull};
      break;
    case ColorModel::kCmyk:
      for (int i = 0; i < 3; ++i)
        color[i] =
            ((kFull - level(i)) * (kFull - level(3)) + kFull / 2) / kFull;
  }
  if (format.alpha == AlphaKind::kNone) return color;
  const uint32_t alpha = color[3] = level(ColorSamples(format.model));
  for (int i = 0; format.alpha == AlphaKind::kPremultiplied && i < 3; ++i)
    color[i] = alpha == 0 ? 0 : std::min(color[i] * kFull / alpha, kFull);
  return color;
}

// Of 16 bits, a uint8 result has the upper 8.
template <typename Stored, typename Value>
void WriteColor(Rgba color, int channels, Value* out) {
  for (uint32_t& each : color) each >>= 8 * (sizeof(Stored) - sizeof(Value));
  if (channels == 1) {
    *out = Luma<Value>(color[0], color[1], color[2]);
    return;
  }
  for (int i = 0; i < 3; ++i) out[i] = static_cast<Value>(color[i]);
  if (channels == 4) out[3] = static_cast<Value>(color[3]);
}

// Whether the samples already are such pixels.
bool StoresPixels(const RasterFormat& format, int channels, int bits) {
  return format.bits == bits && format.samples() == channels &&
         format.alpha != AlphaKind::kPremultiplied &&
         (format.model == ColorModel::kGray ||
          format.model == ColorModel::kRgb);
}

}  // namespace

absl::StatusOr<Pixels> RasterReader::Samples(Scratch& scratch) {
  const int64_t pitch = format_.width * format_.pixel_bytes();
  MF_ASSIGN_OR_RETURN(std::byte* const samples,
                      scratch.Take(format_.height * pitch));
  MF_RETURN_IF_ERROR(Decode(reinterpret_cast<uint8_t*>(samples), scratch));
  return Pixels{samples, pitch};
}

template <typename Stored, typename Value>
absl::StatusOr<Pixels> RasterReader::ReadAs(const ImagePart& part, int channels,
                                            Scratch& scratch) {
  MF_ASSIGN_OR_RETURN(Pixels stored, Samples(scratch));
  stored.data += part.rows.start * stored.pitch +
                 int64_t{part.columns.start} * format_.pixel_bytes();
  if (StoresPixels(format_, channels, 8 * sizeof(Value))) return stored;

  const int64_t pitch = int64_t{part.columns.length} * channels * sizeof(Value);
  MF_ASSIGN_OR_RETURN(std::byte* const pixels,
                      scratch.Take(part.rows.length * pitch));
  // A copy, since the compiler must assume that writing bytes changes a member.
  const RasterFormat format = format_;
  const int samples = format.samples();
  auto* out = reinterpret_cast<Value*>(pixels);
  for (int32_t y = 0; y < part.rows.length; ++y) {
    const auto* in =
        reinterpret_cast<const Stored*>(stored.data + y * stored.pitch);
    for (int32_t left = part.columns.length; left > 0; --left) {
      WriteColor<Stored>(ColorOf(in, format), channels, out);
      in += samples;
      out += channels;
    }
  }
  return Pixels{pixels, pitch};
}

absl::StatusOr<Pixels> RasterReader::Read(const ImagePart& part, int channels,
                                          Scratch& scratch) {
  return format_.bits > 8 ? ReadAs<uint16_t, uint8_t>(part, channels, scratch)
                          : ReadAs<uint8_t, uint8_t>(part, channels, scratch);
}

absl::StatusOr<Pixels> RasterReader::ReadWide(const ImagePart& part,
                                              int channels, Scratch& scratch) {
  return format_.bits > 8 ? ReadAs<uint16_t, uint16_t>(part, channels, scratch)
                          : ImageReader::ReadWide(part, channels, scratch);
}

absl::Status RasterReader::ReadMask(absl::FunctionRef<uint16_t*()> room,
                                    Scratch& scratch) {
  if (format_.is_lossy) return LossyMask(name_);
  if (ColorSamples(format_.model) > 1) return ColorMaskError(name_);
  MF_ASSIGN_OR_RETURN(const Pixels stored, Samples(scratch));
  const auto copy = [values = room(), step = format_.samples(),
                     count = format_.height * format_.width](const auto* in) {
    for (int64_t i = 0; i < count; ++i) values[i] = in[i * step];
  };
  if (format_.bits > 8) {
    copy(reinterpret_cast<const uint16_t*>(stored.data));
  } else {
    copy(reinterpret_cast<const uint8_t*>(stored.data));
  }
  return absl::OkStatus();
}

}  // namespace mirrorfeed::internal
