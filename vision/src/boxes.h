#ifndef MIRRORFEED_VISION_SRC_BOXES_H_
#define MIRRORFEED_VISION_SRC_BOXES_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/interface/warp.h"
#include "mirrorfeed/images.h"

namespace mirrorfeed::internal {

// The boxes of one image. After each change they are rounded as they would be
// in a field, so that fusion does not show.
class Boxes {
 public:
  static DType ResultDType(DType given) {
    return given == DType::kFloat64 ? given : DType::kFloat32;
  }

  // Refuses a box that is inside out, or not finite.
  static absl::StatusOr<Boxes> Read(const std::byte* values, DType dtype,
                                    int64_t count, BoxFormat format);

  // Each becomes the smallest box around where its corners go.
  void Move(const Affine& map);
  // The same, and then clips them to an image of that size. Drops those of
  // which nothing is left.
  void MoveAndClip(const Affine& map, ImageSize size);

  // The row that each box was read from.
  const std::vector<int64_t>& rows() const { return rows_; }
  void Write(std::byte* out) const;

 private:
  using Box = std::array<double, 4>;

  Boxes(DType dtype, BoxFormat format) : dtype_(dtype), format_(format) {}

  // Corners are left, top, right and bottom.
  Box Stored(const Box& corners) const;
  Box MovedCorners(const Box& stored, const Affine& map) const;
  bool HasArea(const Box& stored) const;

  DType dtype_;
  BoxFormat format_;
  std::vector<Box> boxes_;
  std::vector<int64_t> rows_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_SRC_BOXES_H_
