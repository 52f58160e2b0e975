// Turning an image as its EXIF data says.

#include <libexif/exif-data.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/interface/gather.h"
#include "mirrorfeed/status_macros.h"
#include "vision/src/image_reader.h"

namespace mirrorfeed::internal {
namespace {

class OrientedReader final : public ImageReader {
 public:
  OrientedReader(std::unique_ptr<ImageReader> stored, int orientation)
      : stored_(std::move(stored)),
        transposes_(orientation >= 5),
        reverses_rows_(orientation == 3 || orientation == 4 ||
                       orientation == 6 || orientation == 7),
        reverses_columns_(orientation == 2 || orientation == 3 ||
                          orientation >= 7) {}

  ImageSize size() const override {
    const ImageSize stored = stored_->size();
    return transposes_ ? ImageSize{stored.width, stored.height} : stored;
  }

  absl::StatusOr<Pixels> Read(const ImagePart& part, int channels,
                              Scratch& scratch) override {
    MF_ASSIGN_OR_RETURN(const Pixels stored,
                        stored_->Read(SourceOf(part), channels, scratch));
    return Turn(stored, part, channels, scratch);
  }

  absl::StatusOr<Pixels> ReadWide(const ImagePart& part, int channels,
                                  Scratch& scratch) override {
    MF_ASSIGN_OR_RETURN(const Pixels stored,
                        stored_->ReadWide(SourceOf(part), channels, scratch));
    return Turn(stored, part, 2 * channels, scratch);
  }

  absl::Status ReadMask(absl::FunctionRef<uint16_t*()> /*room*/,
                        Scratch& /*scratch*/) override {
    return absl::InternalError("a mask is read as it is stored");
  }

 private:
  ImagePart SourceOf(const ImagePart& part) const {
    ImagePart source = part;
    if (transposes_) std::swap(source.rows, source.columns);
    const auto [height, width] = stored_->size();
    if (reverses_rows_)
      source.rows.start = static_cast<int32_t>(height - source.rows.end());
    if (reverses_columns_)
      source.columns.start = static_cast<int32_t>(width - source.columns.end());
    return source;
  }

  absl::StatusOr<Pixels> Turn(Pixels stored, const ImagePart& part,
                              int pixel_bytes, Scratch& scratch) const {
    const ImagePart source = SourceOf(part);
    const std::byte* corner = stored.data;
    std::array<int64_t, 2> strides = {stored.pitch, pixel_bytes};
    if (reverses_rows_)
      corner +=
          (source.rows.length - 1) * std::exchange(strides[0], -strides[0]);
    if (reverses_columns_)
      corner +=
          (source.columns.length - 1) * std::exchange(strides[1], -strides[1]);
    if (transposes_) std::swap(strides[0], strides[1]);
    const std::array<int64_t, 2> shape = {part.rows.length,
                                          part.columns.length};
    MF_ASSIGN_OR_RETURN(std::byte* const turned,
                        scratch.Take(shape[0] * shape[1] * pixel_bytes));
    GatherStrided(corner, shape, strides, pixel_bytes, turned);
    return Pixels{turned, shape[1] * pixel_bytes};
  }

  const std::unique_ptr<ImageReader> stored_;
  const bool transposes_;
  // These speak of the stored image's rows and columns.
  const bool reverses_rows_;
  const bool reverses_columns_;
};

}  // namespace

int OrientationIn(std::string_view exif) {
  if (exif.empty()) return 1;
  // libexif needs what a JPEG file has before the data.
  std::string block =
      exif.starts_with("Exif") ? "" : std::string("Exif\0\0", 6);
  block.append(exif);
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(
          reinterpret_cast<const unsigned char*>(block.data()), block.size()),
      exif_data_unref);
  const ExifEntry* const entry =
      data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION)
           : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2)
    return 1;
  const int orientation =
      exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

std::unique_ptr<ImageReader> ApplyExifOrientation(
    std::unique_ptr<ImageReader> stored) {
  const int orientation = stored->orientation();
  if (orientation == 1) return stored;
  return std::make_unique<OrientedReader>(std::move(stored), orientation);
}

}  // namespace mirrorfeed::internal
