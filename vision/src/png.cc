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
#include "base/interface/errors.h"
#include "base/interface/units.h"
#include "mirrorfeed/status_macros.h"
#include "vision/src/image_reader.h"

namespace mirrorfeed::internal {
namespace {

using PngContext = std::unique_ptr<spng_ctx, decltype(&spng_ctx_free)>;

// Text and colour profiles are compressed too, and may unpack to any size.
constexpr int64_t kMaxPngChunkBytes = int64_t{64} << 20;

class PngReader final : public ImageReader {
 public:
  explicit PngReader(std::string_view file) : file_(file) {}

  absl::Status ReadHeader() {
    if (png_ == nullptr) return Check(SPNG_EMEM);
    MF_RETURN_IF_ERROR(Check(spng_set_chunk_limits(
        png_.get(), kMaxPngChunkBytes, kMaxPngChunkBytes)));
    MF_RETURN_IF_ERROR(
        Check(spng_set_png_buffer(png_.get(), file_.data(), file_.size())));
    MF_RETURN_IF_ERROR(Check(spng_get_ihdr(png_.get(), &header_)));
    MF_RETURN_IF_ERROR(CheckPixelLimit(size()));
    // libspng tells a cause only once, and exif() could not pass it on.
    return Check(spng_decode_chunks(png_.get()));
  }

  ImageSize size() const override { return {header_.height, header_.width}; }

  std::string exif() const override {
    spng_exif exif = {};
    if (spng_get_exif(png_.get(), &exif) != 0) return "";
    return std::string("Exif\0\0", 6).append(exif.data, exif.length);
  }

  // Each row depends on the one before, and the checksums come last, so all of
  // it is decoded.
  absl::StatusOr<Pixels> Read(const ImagePart& part, int channels,
                              Scratch& scratch) override {
    const int64_t count = int64_t{header_.height} * header_.width;
    const int64_t bytes = count * std::max(channels, 3);
    MF_ASSIGN_OR_RETURN(std::byte* const pixels, scratch.Take(bytes));
    MF_RETURN_IF_ERROR(
        Check(spng_decode_image(png_.get(), pixels, bytes,
                                channels == 4 ? SPNG_FMT_RGBA8 : SPNG_FMT_RGB8,
                                channels == 4 ? SPNG_DECODE_TRNS : 0)));
    // Only this reads the checksum of the last chunk of pixels.
    MF_RETURN_IF_ERROR(Check(spng_decode_chunks(png_.get())));
    auto* const values = reinterpret_cast<uint8_t*>(pixels);
    for (int64_t i = 0; channels == 1 && i < count; ++i)
      values[i] = Luma(values[3 * i], values[3 * i + 1], values[3 * i + 2]);
    const int64_t pitch = int64_t{header_.width} * channels;
    return Pixels{
        pixels + part.rows.start * pitch + part.columns.start * channels,
        pitch};
  }

 private:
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
