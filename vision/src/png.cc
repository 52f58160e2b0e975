// PNG files, by libspng.

#include "vision/interface/png.h"

#include <spng.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/units.h"
#include "mirrorfeed/status_macros.h"
#include "vision/src/image_reader.h"
#include "vision/src/packed_samples.h"
#include "vision/src/raster_reader.h"

namespace mirrorfeed::internal {
namespace {

using PngContext = std::unique_ptr<spng_ctx, decltype(&spng_ctx_free)>;

// Text and colour profiles are compressed too, and may unpack to any size.
constexpr int64_t kMaxPngChunkBytes = int64_t{64} << 20;

// libspng converts to 8-bit pixels itself. Masks and 16-bit pixels come from
// the stored samples.
class PngReader final : public RasterReader {
 public:
  explicit PngReader(std::string_view file)
      : RasterReader("PNG"), file_(file) {}

  absl::Status ReadHeader() {
    if (png_ == nullptr) return Check(SPNG_EMEM);
    MF_RETURN_IF_ERROR(Check(spng_set_chunk_limits(
        png_.get(), kMaxPngChunkBytes, kMaxPngChunkBytes)));
    MF_RETURN_IF_ERROR(
        Check(spng_set_png_buffer(png_.get(), file_.data(), file_.size())));
    MF_RETURN_IF_ERROR(Check(spng_get_ihdr(png_.get(), &header_)));
    DescribeSamples();
    MF_RETURN_IF_ERROR(CheckPixelLimit(size()));
    // libspng tells a cause only once, and orientation() could not pass it on.
    return Check(spng_decode_chunks(png_.get()));
  }

  int orientation() const override {
    spng_exif exif = {};
    if (spng_get_exif(png_.get(), &exif) != 0) return 1;
    return OrientationIn({exif.data, exif.length});
  }

  // Each row depends on the one before, and the checksums come last, so all of
  // it is decoded.
  absl::StatusOr<Pixels> Read(const ImagePart& part, int channels,
                              Scratch& scratch) override {
    const int64_t count = int64_t{header_.height} * header_.width;
    const int64_t bytes = count * std::max(channels, 3);
    MF_ASSIGN_OR_RETURN(std::byte* const pixels, scratch.Take(bytes));
    MF_RETURN_IF_ERROR(DecodeAs(channels == 4 ? SPNG_FMT_RGBA8 : SPNG_FMT_RGB8,
                                pixels, bytes));
    auto* const values = reinterpret_cast<uint8_t*>(pixels);
    for (int64_t i = 0; channels == 1 && i < count; ++i)
      values[i] = Luma(values[3 * i], values[3 * i + 1], values[3 * i + 2]);
    const int64_t pitch = int64_t{header_.width} * channels;
    return Pixels{
        pixels + part.rows.start * pitch + part.columns.start * channels,
        pitch};
  }

  absl::StatusOr<Pixels> ReadWide(const ImagePart& part, int channels,
                                  Scratch& scratch) override {
    // Only libspng's conversion applies a transparent colour.
    if (channels == 4 && header_.bit_depth == 16) {
      layout_ = SPNG_FMT_RGBA16;
      format_.model = ColorModel::kRgb;
      format_.alpha = AlphaKind::kStraight;
    }
    return RasterReader::ReadWide(part, channels, scratch);
  }

 private:
  // The palette's colours are left out, as only Read needs them.
  void DescribeSamples() {
    const int type = header_.color_type;
    format_.height = header_.height;
    format_.width = header_.width;
    format_.bits = header_.bit_depth;
    if (type == SPNG_COLOR_TYPE_INDEXED) format_.model = ColorModel::kPalette;
    if (type == SPNG_COLOR_TYPE_GRAYSCALE ||
        type == SPNG_COLOR_TYPE_GRAYSCALE_ALPHA)
      format_.model = ColorModel::kGray;
    if (type == SPNG_COLOR_TYPE_GRAYSCALE_ALPHA ||
        type == SPNG_COLOR_TYPE_TRUECOLOR_ALPHA)
      format_.alpha = AlphaKind::kStraight;
  }

  absl::Status Decode(uint8_t* samples, Scratch& scratch) override {
    const auto [height, width] = size();
    if (format_.bits >= 8)
      return DecodeAs(layout_, samples, height * width * format_.pixel_bytes());
    const int64_t pitch = CeilDivide(width * format_.bits, 8);
    MF_ASSIGN_OR_RETURN(std::byte* const packed, scratch.Take(height * pitch));
    // The passes of an interlaced file only set bits.
    std::fill_n(packed, height * pitch, std::byte{0});
    MF_RETURN_IF_ERROR(DecodeAs(layout_, packed, height * pitch));
    for (int64_t y = 0; y < height; ++y) {
      const auto* const row = reinterpret_cast<uint8_t*>(packed) + y * pitch;
      for (int64_t x = 0; x < width; ++x)
        *samples++ = PackedSample(row, format_.bits, x);
    }
    return absl::OkStatus();
  }

  absl::Status DecodeAs(spng_format layout, void* out, int64_t bytes) {
    const bool has_alpha =
        layout == SPNG_FMT_RGBA8 || layout == SPNG_FMT_RGBA16;
    MF_RETURN_IF_ERROR(Check(spng_decode_image(
        png_.get(), out, bytes, layout, has_alpha ? SPNG_DECODE_TRNS : 0)));
    // Only this reads the checksum of the last chunk of pixels.
    return Check(spng_decode_chunks(png_.get()));
  }

  absl::Status Check(int error) const {
    if (error == SPNG_OK) return absl::OkStatus();
    if (error == SPNG_EMEM)
      return absl::ResourceExhaustedError("no memory to decode a PNG image");
    if (error == SPNG_IO_EOF)
      return DataLoss("the PNG image is cut short at byte ", file_.size());
    // The count is libspng's own.
    if (error == SPNG_ECHUNK_LIMITS)
      return DataLoss(
          "the PNG image's metadata is over the limit of 1,000 chunks or ",
          FormatBytes(kMaxPngChunkBytes));
    return DataLoss("the PNG image cannot be decoded: ", spng_strerror(error));
  }

  const std::string_view file_;
  const PngContext png_{spng_ctx_new(0), spng_ctx_free};
  spng_ihdr header_ = {};
  // That which `format_` describes.
  spng_format layout_ = SPNG_FMT_PNG;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ImageReader>> OpenPng(std::string_view file) {
  auto reader = std::make_unique<PngReader>(file);
  MF_RETURN_IF_ERROR(reader->ReadHeader());
  return reader;
}

absl::StatusOr<std::string> EncodePng(std::span<const uint8_t> pixels,
                                      ImageSize size) {
  MF_RETURN_IF_ERROR(CheckPixelLimit(size));
  const PngContext png(spng_ctx_new(SPNG_CTX_ENCODER), spng_ctx_free);
  spng_ihdr header = {.width = static_cast<uint32_t>(size.width),
                      .height = static_cast<uint32_t>(size.height),
                      .bit_depth = 8,
                      .color_type = SPNG_COLOR_TYPE_TRUECOLOR};
  int error = spng_set_option(png.get(), SPNG_ENCODE_TO_BUFFER, 1);
  if (error == SPNG_OK) error = spng_set_ihdr(png.get(), &header);
  if (error == SPNG_OK)
    error = spng_encode_image(png.get(), pixels.data(), pixels.size(),
                              SPNG_FMT_PNG, SPNG_ENCODE_FINALIZE);
  size_t length = 0;
  const std::unique_ptr<void, decltype(&std::free)> file(
      error == SPNG_OK ? spng_get_png_buffer(png.get(), &length, &error)
                       : nullptr,
      std::free);
  if (file == nullptr)
    return absl::InternalError(
        Concat("cannot make a PNG image: ", spng_strerror(error)));
  return std::string(static_cast<const char*>(file.get()), length);
}

}  // namespace mirrorfeed::internal
