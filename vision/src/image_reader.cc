#include "vision/src/image_reader.h"

#include <algorithm>
#include <array>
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

absl::Status NotAnImage(std::string_view file) {
  if (file.empty()) return DataLoss("the image is empty: it has 0 bytes");
  struct Signature {
    size_t offset;
    std::string_view bytes;
    std::string_view format;
  };
  constexpr auto kOthers =
      std::to_array<Signature>({{0, "GIF8", "GIF"},
                                {0, "BM", "BMP"},
                                {0, "II*", "TIFF"},
                                {0, {"MM\0*", 4}, "TIFF"},
                                {8, "WEBP", "WebP"},
                                {4, "ftyp", "HEIF or AVIF"}});
  for (const auto& [offset, bytes, format] : kOthers) {
    if (file.substr(std::min(offset, file.size())).starts_with(bytes))
      return DataLoss("the image is ", format,
                      "; only JPEG and PNG are decoded");
  }
  MF_RETURN_IF_ERROR(RefuseKnownFormat(file, "a JPEG or PNG image"));
  return DataLoss("not a JPEG or PNG image: it starts with '",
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

absl::StatusOr<std::unique_ptr<ImageReader>> OpenImage(std::string_view file) {
  const bool is_jpeg = file.starts_with("\xFF\xD8");
  if (!is_jpeg && !file.starts_with("\x89PNG")) return NotAnImage(file);
  MF_ASSIGN_OR_RETURN(auto reader, is_jpeg ? OpenJpeg(file) : OpenPng(file));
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
  return reader.Read(part, static_cast<int>(options.channels), scratch);
}

}  // namespace mirrorfeed::internal
