#include "preview/src/overlays.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <string>
#include <utility>
#include <vector>

#include "base/interface/errors.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/status_macros.h"
#include "vision/interface/annotations.h"

namespace mirrorfeed::internal {
namespace {

// By custom, the class that a loss ignores.
constexpr int64_t kIgnoredClass = 255;

// Steps of the golden ratio keep the hues of neighbouring classes far apart.
Rgb ClassColor(int64_t number) {
  const double turns = static_cast<double>(number % 4096) * std::numbers::phi;
  const double hue = 6 * (turns - std::floor(turns));
  const auto level = [hue](double primary) {
    const double distance = std::abs(std::remainder(hue - primary, 6));
    return static_cast<uint8_t>(255 * std::clamp(2 - distance, 0.0, 1.0));
  };
  return {level(0), level(2), level(4)};
}

absl::StatusOr<Tensor> ReadAs(const Replica& replica, const std::string& field,
                              DType dtype) {
  MF_ASSIGN_OR_RETURN(const Tensor values, replica.Read(field));
  return values.Cast(dtype);
}

absl::StatusOr<std::vector<int64_t>> ReadIntegers(const Replica& replica,
                                                  const std::string& field) {
  MF_ASSIGN_OR_RETURN(const Tensor wide, ReadAs(replica, field, DType::kInt64));
  return std::vector(wide.values<int64_t>().begin(),
                     wide.values<int64_t>().end());
}

void Tint(const int64_t* classes, ImageSize size, Picture& picture) {
  const auto [height, width] = picture.size;
  for (int64_t y = 0; y < height; ++y) {
    const int64_t* const row =
        classes + (2 * y + 1) * size.height / (2 * height) * size.width;
    for (int64_t x = 0; x < width; ++x) {
      const int64_t number = row[(2 * x + 1) * size.width / (2 * width)];
      if (number == 0) continue;
      const Rgb colour = number == kIgnoredClass || number < 0
                             ? Rgb{255, 255, 255}
                             : ClassColor(number);
      Rgb& pixel = picture.pixels[y * width + x];
      for (size_t c = 0; c < pixel.size(); ++c)
        pixel[c] = static_cast<uint8_t>((pixel[c] + colour[c]) / 2);
    }
  }
}

// On the outermost pixels of the box. One with no area is padding.
void Outline(const std::array<double, 4>& corners, Rgb colour, ImageSize size,
             Picture& picture) {
  const auto [left, top, right, bottom] = corners;
  const auto covered = [](double from, double to, int64_t length,
                          int64_t drawn) {
    const auto place = [=](double at) {
      return std::clamp(at / static_cast<double>(length), 0.0, 1.0) *
             static_cast<double>(drawn);
    };
    return std::pair(static_cast<int64_t>(place(from)),
                     static_cast<int64_t>(std::ceil(place(to))));
  };
  const bool has_area = left < right && top < bottom;
  if (!has_area) return;
  const auto [first_y, end_y] =
      covered(top, bottom, size.height, picture.size.height);
  const auto [first_x, end_x] =
      covered(left, right, size.width, picture.size.width);
  for (int64_t y = first_y; y < end_y; ++y) {
    for (int64_t x = first_x; x < end_x; ++x) {
      if (y == first_y || y == end_y - 1 || x == first_x || x == end_x - 1)
        picture.pixels[y * picture.size.width + x] = colour;
    }
  }
}

}  // namespace

absl::StatusOr<Overlays> Overlays::Read(const Replica& replica,
                                        const Annotations& annotations,
                                        int64_t rows) {
  Overlays overlays;
  overlays.box_format_ = annotations.box_format;
  for (const std::string& field : annotations.masks)
    MF_RETURN_IF_ERROR(overlays.AddMask(replica, field, rows));
  const std::vector<std::string> labels =
      annotations.box_labels.value_or(std::vector<std::string>());
  for (const std::string& field : annotations.boxes)
    MF_RETURN_IF_ERROR(overlays.AddBoxes(
        replica, field,
        field == annotations.boxes[0] && !labels.empty() ? labels[0] : "",
        rows));
  return overlays;
}

absl::Status Overlays::AddMask(const Replica& replica, const std::string& field,
                               int64_t rows) {
  const absl::StatusOr<TensorView> view = replica.Field(field);
  if (!view.ok() || view->dtype() > DType::kFloat64) return absl::OkStatus();
  std::vector<int64_t> dims(view->shape().begin(), view->shape().end());
  if (dims.size() == 4 && dims[3] == 1) dims.pop_back();
  if (dims.size() == 4 && dims[1] == 1) dims.erase(dims.begin() + 1);
  if (dims.size() != 3 || dims[0] != rows || dims[1] * dims[2] == 0)
    return absl::OkStatus();
  MF_ASSIGN_OR_RETURN(Tensor classes, ReadAs(replica, field, DType::kInt64));
  masks_.push_back({{dims[1], dims[2]}, std::move(classes)});
  legend_ +=
      Concat(Printable(field), ": a tint for each class but 0, and white for ",
             kIgnoredClass, "\n");
  return absl::OkStatus();
}

absl::Status Overlays::AddBoxes(const Replica& replica,
                                const std::string& field,
                                const std::string& labels, int64_t rows) {
  const absl::StatusOr<TensorView> view = replica.Field(field);
  const bool is_ragged = replica.Field(field + ".offsets").ok();
  if (!view.ok() || view->dtype() > DType::kFloat64 ||
      view->shape().size() != (is_ragged ? 2 : 3) ||
      view->shape().back() != 4 || (!is_ragged && view->shape()[0] != rows))
    return absl::OkStatus();
  MF_ASSIGN_OR_RETURN(Tensor numbers, ReadAs(replica, field, DType::kFloat64));
  BoxList list = {std::move(numbers)};
  if (is_ragged) {
    MF_ASSIGN_OR_RETURN(list.starts, ReadIntegers(replica, field + ".offsets"));
  } else {
    for (int64_t row = 0; row <= rows; ++row)
      list.starts.push_back(row * view->shape()[1]);
  }
  if (const auto named = replica.Field(labels);
      named.ok() && IsInteger(named->dtype()) &&
      4 * named->shape().value_count() == view->shape().value_count()) {
    MF_ASSIGN_OR_RETURN(list.classes, ReadIntegers(replica, labels));
  }
  legend_ += Concat(Printable(field), ": outlines, from ",
                    kBoxFormatNames[static_cast<int>(box_format_)],
                    list.classes.empty() ? ""
                                         : Concat(", in a colour for each of ",
                                                  Printable(labels)),
                    "\n");
  boxes_.push_back(std::move(list));
  return absl::OkStatus();
}

void Overlays::Draw(int64_t row, ImageSize size, Picture& picture) const {
  for (const Mask& mask : masks_)
    Tint(
        mask.classes.data<int64_t>() + row * mask.size.height * mask.size.width,
        mask.size, picture);
  for (const BoxList& list : boxes_) {
    for (int64_t box = list.starts[row]; box < list.starts[row + 1]; ++box) {
      std::array<double, 4> numbers;
      std::copy_n(list.numbers.data<double>() + 4 * box, 4, numbers.begin());
      Outline(CornersOf(numbers, box_format_),
              ClassColor(list.classes.empty() ? 0 : list.classes[box]), size,
              picture);
    }
  }
}

}  // namespace mirrorfeed::internal
