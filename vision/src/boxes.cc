#include "vision/src/boxes.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/interface/errors.h"
#include "kernels/interface/convert.h"
#include "kernels/interface/value_op.h"
#include "runtime/interface/functions/number.h"
#include "vision/interface/annotations.h"

namespace mirrorfeed::internal {

absl::StatusOr<Boxes> Boxes::Read(const std::byte* values, DType dtype,
                                  int64_t count, BoxFormat format) {
  Boxes read(ResultDType(dtype), format);
  for (int64_t row = 0; row < count; ++row) {
    Box& box = read.boxes_.emplace_back();
    ApplyOp({.from = dtype, .to = DType::kFloat64},
            values + row * 4 * DTypeSize(dtype), 4,
            reinterpret_cast<std::byte*>(box.data()));
    read.rows_.push_back(row);
    const auto refuse = [&](std::string_view cause) {
      return InvalidArgument("box ", row, ", [",
                             NumbersText({box.begin(), box.end()}), "], ",
                             cause);
    };
    if (!std::ranges::all_of(box, [](double x) { return std::isfinite(x); }))
      return refuse("is not finite");
    if (const auto [left, top, right, bottom] = CornersOf(box, format);
        right < left || bottom < top) {
      return refuse(format == BoxFormat::kXyxy
                        ? "is inside out; if its last two numbers are a width "
                          "and a height, give `box_format: xywh`"
                        : "is inside out: its width or height is negative");
    }
  }
  return read;
}

void Boxes::Move(const Affine& map) {
  for (Box& box : boxes_) box = Stored(MovedCorners(box, map));
}

void Boxes::MoveAndClip(const Affine& map, ImageSize size) {
  size_t kept = 0;
  for (size_t i = 0; i < boxes_.size(); ++i) {
    // A line would gain an area by being turned.
    if (!HasArea(boxes_[i])) continue;
    Box corners = MovedCorners(boxes_[i], map);
    for (size_t k = 0; k < corners.size(); ++k)
      corners[k] = std::clamp(
          corners[k], 0.0,
          static_cast<double>(k % 2 == 0 ? size.width : size.height));
    boxes_[kept] = Stored(corners);
    if (HasArea(boxes_[kept])) rows_[kept++] = rows_[i];
  }
  boxes_.resize(kept);
  rows_.resize(kept);
}

void Boxes::Write(std::byte* out) const {
  for (const Box& box : boxes_) {
    ApplyOp({.from = DType::kFloat64, .to = dtype_},
            reinterpret_cast<const std::byte*>(box.data()), 4, out);
    out += 4 * DTypeSize(dtype_);
  }
}

Boxes::Box Boxes::Stored(const Box& corners) const {
  const auto [left, top, right, bottom] = corners;
  Box box = corners;
  if (format_ == BoxFormat::kXywh)
    box = {left, top, right - left, bottom - top};
  if (format_ == BoxFormat::kCxcywh)
    box = {(left + right) / 2, (top + bottom) / 2, right - left, bottom - top};
  if (dtype_ == DType::kFloat32) {
    // GCC 12 drops plain casts there and back when it vectorises them.
    for (double& value : box) value = Convert<double>(Convert<float>(value));
  }
  return box;
}

Boxes::Box Boxes::MovedCorners(const Box& stored, const Affine& map) const {
  const auto [left, top, right, bottom] = CornersOf(stored, format_);
  const auto [least_x, most_x] =
      std::minmax({map.X(left, top), map.X(right, top), map.X(left, bottom),
                   map.X(right, bottom)});
  const auto [least_y, most_y] =
      std::minmax({map.Y(left, top), map.Y(right, top), map.Y(left, bottom),
                   map.Y(right, bottom)});
  return {least_x, least_y, most_x, most_y};
}

bool Boxes::HasArea(const Box& stored) const {
  const auto [left, top, right, bottom] = CornersOf(stored, format_);
  return right > left && bottom > top;
}

}  // namespace mirrorfeed::internal
