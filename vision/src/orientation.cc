// Turning an image as its EXIF data says.

#include <libexif/exif-data.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "kernels/interface/gather.h"
#include "mirrorfeed/status_macros.h"
#include "vision/src/image_reader.h"

namespace mirrorfeed::internal {
namespace {

// From 1, which is upright, to 8. As in viewers, damaged data counts as 1.
int OrientationIn(const std::string& exif) {
  if (exif.empty()) return 1;
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(
          reinterpret_cast<const unsigned char*>(exif.data()), exif.size()),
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

class TurnedReader final : public ImageReader {
 public:
  TurnedReader(std::unique_ptr<ImageReader> stored, int orientation)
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
  std::string exif() const override { return ""; }

  absl::StatusOr<Pixels> Read(const ImagePart& part, int channels,
                              Scratch& scratch) override {
    ImagePart source = part;
    if (transposes_) std::swap(source.rows, source.columns);
    const auto [height, width] = stored_->size();
    if (reverses_rows_)
      source.rows.start = static_cast<int32_t>(height - source.rows.end());
    if (reverses_columns_)
      source.columns.start = static_cast<int32_t>(width - source.columns.end());
    MF_ASSIGN_OR_RETURN(const Pixels stored,
                        stored_->Read(source, channels, scratch));

    const std::byte* corner = stored.data;
    std::array<int64_t, 2> strides = {stored.pitch, channels};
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
                        scratch.Take(shape[0] * shape[1] * channels));
    GatherStrided(corner, shape, strides, channels, turned);
    return Pixels{turned, shape[1] * channels};
  }

 private:
  const std::unique_ptr<ImageReader> stored_;
  const bool transposes_;
  // Those of the stored image.
  const bool reverses_rows_;
  const bool reverses_columns_;
};

}  // namespace

std::unique_ptr<ImageReader> Upright(std::unique_ptr<ImageReader> stored) {
  const int orientation = OrientationIn(stored->exif());
  if (orientation == 1) return stored;
  return std::make_unique<TurnedReader>(std::move(stored), orientation);
}

}  // namespace mirrorfeed::internal
