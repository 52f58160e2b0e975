// The module for TIFF files, by libtiff. It reads the first page.
//
// libtiff's own conversion to RGBA keeps 8 bits, premultiplies alpha and gives
// no indices, so it is used only for YCbCr. The rest is copied from the strips
// or tiles as it is stored.

#include <tiffio.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "vision/src/image_abi.h"
#include "vision/src/module/image_api.h"
#include "vision/src/module/tiff_handle.h"
#include "vision/src/packed_samples.h"

namespace mirrorfeed::internal {
namespace {

// Beyond those of the colours. The first may be alpha.
constexpr int kMaxExtraSamples = 3;
// Of CMYK with that many, at 16 bits.
constexpr int64_t kMaxPixelBytes = 2 * (4 + kMaxExtraSamples);

template <typename... Parts>
absl::Status UnsupportedTiff(const Parts&... cause) {
  return DataLoss("the TIFF image has ", cause..., ", which is not decoded");
}

class TiffFile {
 public:
  explicit TiffFile(std::string_view file) : tiff_(file) {}

  absl::Status Open(int64_t max_pixels, MirrorfeedImageHeader& header) {
    MF_RETURN_IF_ERROR(tiff_.Open(max_pixels * kMaxPixelBytes));
    format_.height = tiff_.Tag<uint32_t>(TIFFTAG_IMAGELENGTH);
    format_.width = tiff_.Tag<uint32_t>(TIFFTAG_IMAGEWIDTH);
    samples_ = tiff_.Tag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
    is_planar_ = samples_ > 1 && tiff_.Tag<uint16_t>(TIFFTAG_PLANARCONFIG) ==
                                     PLANARCONFIG_SEPARATE;
    MF_RETURN_IF_ERROR(ReadSampleType());
    MF_RETURN_IF_ERROR(ReadCompression());
    MF_RETURN_IF_ERROR(ReadColorModel());
    MF_RETURN_IF_ERROR(ReadExtraSamples());
    MF_RETURN_IF_ERROR(ReadBlockSize(max_pixels));
    header.format = format_;
    header.orientation = tiff_.Tag<uint16_t>(TIFFTAG_ORIENTATION);
    header.work_bytes =
        needs_conversion_
            ? SaturatingMultiply(4 * format_.width, format_.height)
            : SaturatingMultiply(block_pitch_, block_height_);
    return absl::OkStatus();
  }

  absl::Status Decode(uint8_t* samples, uint8_t* work) {
    if (needs_conversion_) return DecodeYCbCr(samples, work);
    for (int plane = 0; plane < (is_planar_ ? format_.samples() : 1); ++plane) {
      for (int64_t top = 0; top < format_.height; top += block_height_) {
        for (int64_t left = 0; left < format_.width; left += block_width_) {
          const Block block = {
              top, left, std::min(block_height_, format_.height - top),
              std::min(block_width_, format_.width - left), plane};
          MF_RETURN_IF_ERROR(ReadBlock(block, work));
          if (format_.bits > 8) {
            Place(block, work, reinterpret_cast<uint16_t*>(samples));
          } else {
            Place(block, work, samples);
          }
        }
      }
    }
    return absl::OkStatus();
  }

 private:
  // The part of a strip or a tile that is within the image.
  struct Block {
    int64_t top;
    int64_t left;
    int64_t height;
    int64_t width;
    int plane;
  };

  absl::Status ReadSampleType() {
    format_.bits = tiff_.Tag<uint16_t>(TIFFTAG_BITSPERSAMPLE);
    const auto type = tiff_.Tag<uint16_t>(TIFFTAG_SAMPLEFORMAT);
    const bool is_unsigned =
        type == SAMPLEFORMAT_UINT || type == SAMPLEFORMAT_VOID;
    if (is_unsigned && format_.bits >= 1 && format_.bits <= 16)
      return absl::OkStatus();
    return DataLoss(
        "the TIFF image has ", format_.bits, "-bit ",
        is_unsigned                   ? "unsigned"
        : type == SAMPLEFORMAT_INT    ? "signed"
        : type == SAMPLEFORMAT_IEEEFP ? "floating-point"
                                      : "complex",
        " samples, and only unsigned ones of up to 16 bits are "
        "decoded; convert it to those, or to an array such as .npy");
  }

  absl::Status ReadCompression() {
    compression_ = tiff_.Tag<uint16_t>(TIFFTAG_COMPRESSION);
    format_.is_lossy =
        compression_ == COMPRESSION_JPEG || compression_ == COMPRESSION_OJPEG;
    // JBIG's library sizes its buffers by the data's own header, past any
    // limit, and ends the process if that fails.
    if (compression_ == COMPRESSION_JBIG)
      return UnsupportedTiff("JBIG compression");
    if (!TIFFIsCODECConfigured(compression_))
      return UnsupportedTiff("compression number ", compression_);
    return absl::OkStatus();
  }

  absl::Status ReadColorModel() {
    // Faxes leave it out.
    const auto photometric =
        tiff_.Tag<uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISWHITE);
    switch (photometric) {
      case PHOTOMETRIC_MINISWHITE:
        format_.model = ColorModel::kInvertedGray;
        return absl::OkStatus();
      case PHOTOMETRIC_MINISBLACK:
        format_.model = ColorModel::kGray;
        return absl::OkStatus();
      case PHOTOMETRIC_RGB:
        return absl::OkStatus();
      case PHOTOMETRIC_PALETTE:
        return ReadPalette();
      case PHOTOMETRIC_SEPARATED:
        format_.model = ColorModel::kCmyk;
        return tiff_.Tag<uint16_t>(TIFFTAG_INKSET, INKSET_CMYK) == INKSET_CMYK
                   ? absl::OkStatus()
                   : UnsupportedTiff("a set of inks other than CMYK");
      case PHOTOMETRIC_YCBCR:
        return PrepareYCbCr();
      case PHOTOMETRIC_CIELAB:
      case PHOTOMETRIC_ICCLAB:
      case PHOTOMETRIC_ITULAB:
        return UnsupportedTiff("L*a*b* colour");
      default:
        return UnsupportedTiff("photometric interpretation ", photometric);
    }
  }

  absl::Status ReadPalette() {
    if (format_.bits > 8)
      return UnsupportedTiff("a palette of over 256 colours");
    uint16_t* levels[3] = {};
    MF_RETURN_IF_ERROR(tiff_.Check(TIFFGetField(
        tiff_.get(), TIFFTAG_COLORMAP, &levels[0], &levels[1], &levels[2])));
    UsePalette(format_);
    for (int i = 0; i < 1 << format_.bits; ++i) {
      for (int channel = 0; channel < 3; ++channel)
        format_.palette[i][channel] = levels[channel][i] >> 8;
    }
    return absl::OkStatus();
  }

  absl::Status PrepareYCbCr() {
    if (samples_ == 1) {
      format_.model = ColorModel::kGray;
      return absl::OkStatus();
    }
    if (samples_ != 3 || format_.bits != 8)
      return UnsupportedTiff("YCbCr colour in ", samples_, " samples of ",
                             format_.bits, " bits");
    needs_conversion_ = compression_ != COMPRESSION_JPEG || is_planar_;
    return tiff_.Check(
        needs_conversion_ ||
        TIFFSetField(tiff_.get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB));
  }

  absl::Status ReadExtraSamples() {
    const int colours = ColorSamples(format_.model);
    if (samples_ < colours)
      return DataLoss("the TIFF image has ", samples_,
                      " samples for each pixel, and its colours need ",
                      colours);
    uint16_t count = 0;
    uint16_t* kinds = nullptr;
    if (samples_ > colours)
      TIFFGetField(tiff_.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds);
    // As in Pillow, a fourth sample that no tag describes is alpha.
    if (count > 0 ? kinds[0] == EXTRASAMPLE_UNASSALPHA
                  : colours == 3 && samples_ == 4)
      format_.alpha = AlphaKind::kStraight;
    if (count > 0 && kinds[0] == EXTRASAMPLE_ASSOCALPHA)
      format_.alpha = AlphaKind::kPremultiplied;
    // Satellites' bands are stored as grey with extras, and one band must not
    // pass for the image.
    if (samples_ >
        (colours == 1 ? format_.samples() : colours + kMaxExtraSamples))
      return DataLoss("the TIFF image has ", samples_,
                      " bands that are not colours or alpha; convert it to an "
                      "array, such as .npy or Zarr");
    return absl::OkStatus();
  }

  absl::Status ReadBlockSize(int64_t max_pixels) {
    const bool is_tiled = TIFFIsTiled(tiff_.get());
    block_width_ =
        is_tiled ? tiff_.Tag<uint32_t>(TIFFTAG_TILEWIDTH) : format_.width;
    block_height_ =
        is_tiled ? tiff_.Tag<uint32_t>(TIFFTAG_TILELENGTH)
                 : std::min<int64_t>(tiff_.Tag<uint32_t>(TIFFTAG_ROWSPERSTRIP),
                                     format_.height);
    if (block_width_ == 0 || block_height_ == 0)
      return DataLoss("the TIFF image has no pixels");
    block_pitch_ = CeilDivide(
        block_width_ * (is_planar_ ? 1 : samples_) * format_.bits, 8);
    if (tiff_.Tag<uint32_t>(TIFFTAG_IMAGEDEPTH) > 1 ||
        (is_tiled && tiff_.Tag<uint32_t>(TIFFTAG_TILEDEPTH) > 1))
      return UnsupportedTiff("a third dimension");
    // The caller refuses an image that is itself too large. Tiles that fit in
    // an image cover less than four times its area.
    if (SaturatingMultiply(format_.height, format_.width) <= max_pixels &&
        (SaturatingMultiply(block_height_, block_width_) > max_pixels ||
         SaturatingMultiply(RoundUp(format_.height, block_height_),
                            RoundUp(format_.width, block_width_)) >
             4 * max_pixels))
      return InvalidArgument(
          "the TIFF image's tiles of height ", block_height_, " and width ",
          block_width_, " take it over the limit of ", max_pixels, " pixels");
    return absl::OkStatus();
  }

  absl::Status ReadBlock(const Block& block, uint8_t* work) {
    TIFF* const tiff = tiff_.get();
    const bool is_tiled = TIFFIsTiled(tiff);
    const int64_t bytes =
        block_pitch_ * (is_tiled ? block_height_ : block.height);
    const uint32_t number =
        is_tiled ? TIFFComputeTile(tiff, block.left, block.top, 0, block.plane)
                 : TIFFComputeStrip(tiff, block.top, block.plane);
    // libtiff would take the file's header for uncompressed pixels.
    if (TIFFGetStrileOffset(tiff, number) == 0)
      return DataLoss("the TIFF image cannot be decoded: ",
                      is_tiled ? "tile " : "strip ", number, " is missing");
    // A codec may leave some unwritten, and results must not depend on chance.
    std::memset(work, 0, bytes);
    const auto read = is_tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
    return tiff_.Check(read(tiff, number, work, bytes) == bytes);
  }

  template <typename Sample>
  void Place(const Block& block, const uint8_t* row, Sample* samples) const {
    const int bits = format_.bits;
    const int wanted = format_.samples();
    const int stored = is_planar_ ? 1 : samples_;
    const int taken = std::min(stored, wanted);
    for (int64_t y = 0; y < block.height; ++y, row += block_pitch_) {
      Sample* const out =
          samples + ((block.top + y) * format_.width + block.left) * wanted +
          block.plane;
      if (stored == wanted && bits == 8 * sizeof(Sample)) {
        std::memcpy(out, row, block.width * wanted * sizeof(Sample));
        continue;
      }
      for (int64_t x = 0; x < block.width; ++x) {
        for (int i = 0; i < taken; ++i)
          out[x * wanted + i] = PackedSample(row, bits, x * stored + i);
      }
    }
  }

  absl::Status DecodeYCbCr(uint8_t* samples, uint8_t* work) {
    const std::span pixels(reinterpret_cast<uint32_t*>(work),
                           format_.height * format_.width);
    std::ranges::fill(pixels, 0);
    // Asked for the file's own orientation, it mirrors nothing.
    MF_RETURN_IF_ERROR(tiff_.Check(TIFFReadRGBAImageOriented(
        tiff_.get(), format_.width, format_.height, pixels.data(),
        tiff_.Tag<uint16_t>(TIFFTAG_ORIENTATION), /*stop_on_error*/ 1)));
    for (const uint32_t pixel : pixels) {
      *samples++ = TIFFGetR(pixel);
      *samples++ = TIFFGetG(pixel);
      *samples++ = TIFFGetB(pixel);
    }
    return absl::OkStatus();
  }

  TiffHandle tiff_;
  RasterFormat format_;
  // Of a pixel in the file, which may have more than `format_`.
  int samples_ = 0;
  uint16_t compression_ = COMPRESSION_NONE;
  bool is_planar_ = false;
  // Whether it is YCbCr that its codec does not turn into RGB.
  bool needs_conversion_ = false;
  int64_t block_height_ = 0;
  int64_t block_width_ = 0;
  int64_t block_pitch_ = 0;
};

}  // namespace
}  // namespace mirrorfeed::internal

const void* mirrorfeed_tiff_v1() {
  return &mirrorfeed::internal::kImageApi<mirrorfeed::internal::TiffFile>;
}
