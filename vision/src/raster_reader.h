#ifndef MIRRORFEED_VISION_RASTER_READER_H_
#define MIRRORFEED_VISION_RASTER_READER_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "vision/src/image_reader.h"
#include "vision/src/raster_format.h"

namespace mirrorfeed::internal {

// A format that is decoded whole, to the samples that it stores. This turns
// those into the pixels that are asked for, in the same way for all formats.
class RasterReader : public ImageReader {
 public:
  ImageSize size() const final { return {format_.height, format_.width}; }

  absl::StatusOr<Pixels> Read(const ImagePart& part, int channels,
                              Scratch& scratch) override;
  absl::StatusOr<Pixels> ReadWide(const ImagePart& part, int channels,
                                  Scratch& scratch) override;
  absl::Status ReadMask(absl::FunctionRef<uint16_t*()> room,
                        Scratch& scratch) final;

 protected:
  // `name` is the format's, such as "PNG", and is a constant.
  explicit RasterReader(std::string_view name) : name_(name) {}

  // Writes all samples, as `format_` describes them.
  virtual absl::Status Decode(uint8_t* samples, Scratch& scratch) = 0;

  RasterFormat format_;

 private:
  absl::StatusOr<Pixels> Samples(Scratch& scratch);

  template <typename Stored, typename Value>
  absl::StatusOr<Pixels> ReadAs(const ImagePart& part, int channels,
                                Scratch& scratch);

  const std::string_view name_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_RASTER_READER_H_
