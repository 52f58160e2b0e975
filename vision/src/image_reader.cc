#include "vision/src/image_reader.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "formats/interface/signature.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// Each format's reader checks the rest of its signature, and gives the cause.
absl::StatusOr<std::unique_ptr<ImageReader>> OpenByContent(
    std::string_view file) {
  using std::string_view_literals::operator""sv;
  const auto has = [file](std::string_view bytes, size_t offset = 0) {
    return file.substr(std::min(offset, file.size())).starts_with(bytes);
  };
  if (has("\xFF\xD8")) return OpenJpeg(file);
  if (has("\x89PNG")) return OpenPng(file);
  if (has("RIFF") && has("WEBP", 8)) return OpenWebp(file);
  if (has("BM")) return OpenBmp(file);
  if (has("GIF8")) return OpenGif(file);
  // The last two are BigTIFF.
  if (has("II*\0"sv) || has("MM\0*"sv) || has("II+\0"sv) || has("MM\0+"sv))
    return OpenTiff(file);

  constexpr auto kWanted = "a JPEG, PNG, WebP, BMP, GIF or TIFF image"sv;
  if (file.empty()) return DataLoss("the image is empty: it has 0 bytes");
  if (has("ftyp", 4)) return DataLoss("it is HEIF or AVIF, not ", kWanted);
  MF_RETURN_IF_ERROR(RefuseKnownFormat(file, kWanted));
  return DataLoss("not ", kWanted, ": it starts with '",
                  Printable(file.substr(0, 16)), "'");
}

// The same window, among pixels that each stand for `reduction` of these.
AxisFraming Reduced(AxisFraming axis, int reduction) {
  const auto nearest = [reduction](int32_t edge) {
    return (edge + reduction / 2) / reduction;
  };
  const int32_t start = nearest(axis.window.start);
  axis.window = {start, nearest(axis.window.end()) - start};
  return axis;
}

}  // namespace

absl::Status CheckPixelLimit(ImageSize size) {
  if (SaturatingMultiply(size.height, size.width) <= kMaxPixels)
    return absl::OkStatus();
  return InvalidArgument("an image of height ", size.height, " and width ",
                         size.width, " is over the limit of ", kMaxPixels,
                         " pixels");
}

absl::Status LossyMask(std::string_view format) {
  return InvalidArgument(
      "the ", format,
      " image is no mask: its lossy compression has changed the values; save "
      "the original mask as a PNG with a palette or in grey");
}

absl::Status ColorMaskError(std::string_view format) {
  return InvalidArgument(
      "the ", format,
      " image is no mask: it stores colours, and not one value for each pixel; "
      "save it as a PNG with a palette or in grey, or read its colours with "
      "decode_image");
}

absl::StatusOr<Pixels> ImageReader::ReadWide(const ImagePart& part,
                                             int channels, Scratch& scratch) {
  MF_ASSIGN_OR_RETURN(const Pixels narrow, Read(part, channels, scratch));
  const int64_t count = int64_t{part.columns.length} * channels;
  MF_ASSIGN_OR_RETURN(std::byte* const wide,
                      scratch.Take(part.rows.length * 2 * count));
  for (int32_t y = 0; y < part.rows.length; ++y) {
    const auto* const row =
        reinterpret_cast<const uint8_t*>(narrow.data + y * narrow.pitch);
    std::transform(row, row + count,
                   reinterpret_cast<uint16_t*>(wide) + y * count,
                   [](uint8_t level) { return level * 257; });
  }
  return Pixels{wide, 2 * count};
}

absl::StatusOr<std::unique_ptr<ImageReader>> OpenImage(std::string_view file) {
  MF_ASSIGN_OR_RETURN(auto reader, OpenByContent(file));
  MF_RETURN_IF_ERROR(CheckPixelLimit(reader->size()));
  return reader;
}

absl::StatusOr<Pixels> ReadFramed(ImageReader& reader,
                                  const fn::DecodeOptions& options,
                                  Framing& framing, Scratch& scratch) {
  int reduction = options.reduced_scale ? reader.largest_reduction() : 1;
  while (reduction > 1 &&
         (framing.y.window.length / reduction < framing.y.scaled ||
          framing.x.window.length / reduction < framing.x.scaled))
    reduction /= 2;
  framing = {Reduced(framing.y, reduction), Reduced(framing.x, reduction)};
  const ImagePart part = {framing.y.Source(), framing.x.Source(), reduction};
  framing.y.window.start -= part.rows.start;
  framing.x.window.start -= part.columns.start;
  const auto channels = static_cast<int>(options.channels);
  return options.dtype == DType::kUInt16
             ? reader.ReadWide(part, channels, scratch)
             : reader.Read(part, channels, scratch);
}

}  // namespace mirrorfeed::internal
