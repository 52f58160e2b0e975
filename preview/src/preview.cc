#include "mirrorfeed/preview.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/interface/errors.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/status_macros.h"
#include "preview/src/contact_sheet.h"
#include "preview/src/overlays.h"
#include "preview/src/thumbnails.h"
#include "vision/interface/annotations.h"
#include "vision/interface/png.h"

namespace mirrorfeed {
namespace internal {
namespace {

constexpr int kMaxDrawnReplicas = 16;
constexpr int kMaxColumns = 32;
constexpr char kUsualField[] = "image";
constexpr char kCaptionField[] = "label";

struct ImageField {
  std::string name;
  DType dtype;
  BatchLayout layout;
};

// As the replica has them, after any function of its own.
ElementSpec FieldsOf(const Replica& replica, const Plan& plan) {
  ElementSpec fields;
  for (const Plan::Route& route : plan.routes) {
    if (const auto view = replica.Field(route.field); view.ok())
      fields.push_back({route.field, view->dtype(), view->shape()});
  }
  return fields;
}

absl::StatusOr<ImageField> FindImages(const Replica& replica, const Plan& plan,
                                      const std::string& wanted) {
  ElementSpec fields = FieldsOf(replica, plan);
  const absl::StatusOr<size_t> named =
      FindField(fields, wanted.empty() ? kUsualField : wanted);
  if (named.ok()) fields = {fields[*named]};
  if (!named.ok() && !wanted.empty()) return named.status();
  for (const FieldSpec& field : fields) {
    // The first dimension of a ragged field does not count rows.
    if (replica.Field(field.name + ".offsets").ok()) continue;
    if (const auto layout = BatchLayout::Of(replica[field.name]))
      return ImageField{field.name, field.dtype, *layout};
  }
  const bool has_strings =
      std::ranges::count(fields, DType::kString, &FieldSpec::dtype) > 0;
  return InvalidArgument(
      "there is no batch of images in ", fields,
      "; that is [N, H, W], or [N, H, W, C] or [N, C, H, W] with 1, 3 or 4 "
      "channels",
      has_strings ? ". Decode them with `map: decode_image`" : "");
}

// A replica's first images.
struct DrawnShare {
  Tensor images;
  // Those to draw: first the real ones, and then padding.
  int64_t real;
  int64_t cells;
  std::vector<std::string> captions;
  Overlays overlays;
};

// Its two largest classes, if the second stands out from the rest.
std::string SoftLabelText(std::span<const double> shares) {
  const auto first = std::ranges::max_element(shares);
  double second = std::ranges::min(shares);
  std::string partner;
  for (auto share = shares.begin(); share != shares.end(); ++share) {
    if (share == first || *share <= second) continue;
    second = *share;
    partner = Concat("+", share - shares.begin());
  }
  return Concat(first - shares.begin(), partner);
}

absl::StatusOr<std::vector<std::string>> CaptionsOf(const Replica& replica) {
  std::vector<std::string> captions;
  const absl::StatusOr<TensorView> view = replica.Field(kCaptionField);
  if (!view.ok() || replica.Field(Concat(kCaptionField, ".offsets")).ok())
    return captions;
  const Shape& shape = view->shape();
  const bool is_soft =
      shape.size() == 2 && shape[1] > 1 && IsFloat(view->dtype());
  if (!is_soft && (shape.size() != 1 || view->dtype() >= DType::kFloat16))
    return captions;
  MF_ASSIGN_OR_RETURN(const Tensor labels, replica.Read(kCaptionField));
  MF_ASSIGN_OR_RETURN(const Tensor wide,
                      labels.Cast(is_soft ? DType::kFloat64 : DType::kInt64));
  for (int64_t row = 0; row < shape[0]; ++row) {
    captions.push_back(is_soft ? SoftLabelText(wide.values<double>().subspan(
                                     row * shape[1], shape[1]))
                               : std::to_string(wide.values<int64_t>()[row]));
  }
  return captions;
}

Annotations AnnotationsToDraw(const PreviewOptions& options,
                              const std::string& field) {
  Annotations found;
  if (options.data && options.data->node().ok())
    found = AnnotationsSoFar(**options.data->node(), field);
  if (field != kUsualField) return found;
  if (found.masks.empty()) found.masks = {"mask"};
  if (found.boxes.empty()) found.boxes = {"boxes"};
  if (!found.box_labels) found.box_labels.emplace(1, "labels");
  return found;
}

absl::StatusOr<DrawnShare> ReadShare(const Replica& replica,
                                     const std::string& field,
                                     const PreviewOptions& options) {
  MF_ASSIGN_OR_RETURN(Tensor images, replica.Read(field));
  const int64_t rows = images.shape()[0];
  MF_ASSIGN_OR_RETURN(std::vector<std::string> captions, CaptionsOf(replica));
  MF_ASSIGN_OR_RETURN(
      Overlays overlays,
      Overlays::Read(replica, AnnotationsToDraw(options, field), rows));
  const int64_t cells = std::min(rows, options.columns);
  return DrawnShare{std::move(images), std::min(replica.rows(), cells), cells,
                    std::move(captions), std::move(overlays)};
}

// One range for all channels and images, so that none is made to look better
// than it is.
absl::StatusOr<ValueRange> RangeOf(const std::vector<DrawnShare>& shares) {
  if (shares[0].images.dtype() == DType::kUInt8) return ValueRange{0, 255};
  ValueRange range;
  for (const DrawnShare& share : shares) {
    for (int64_t row = 0; row < share.real; ++row) {
      MF_ASSIGN_OR_RETURN(const Tensor image, ImageOf(share.images, row));
      range.Include(image);
    }
  }
  return range;
}

absl::StatusOr<SheetRow> RowOf(const DrawnShare& share,
                               const BatchLayout& layout, ValueRange range) {
  SheetRow row = {.cells = std::vector<SheetRow::Cell>(share.cells)};
  for (int64_t i = 0; i < share.real; ++i) {
    MF_ASSIGN_OR_RETURN(const Tensor image, ImageOf(share.images, i));
    row.cells[i].picture = Thumbnail(image, layout, range);
    share.overlays.Draw(i, layout.size, row.cells[i].picture);
    if (i < std::ssize(share.captions))
      row.cells[i].caption = share.captions[i];
  }
  if (const int64_t more = share.images.shape()[0] - share.cells; more > 0)
    row.after = Concat("+", more);
  return row;
}

std::string Legend(const Step& step, const ImageField& field,
                   const std::vector<DrawnShare>& shares, ValueRange range) {
  int64_t drawn = 0;
  for (const DrawnShare& share : shares) drawn += share.real;
  int64_t rows = 0;
  for (int index = 0; index < step.replicas(); ++index)
    rows += step.replica(index).rows();
  const FieldSpec image = {Printable(field.name), field.dtype,
                           shares[0].images.shape().Row()};
  return Concat("step ", step.index(), ", ", drawn, " of ", rows, " rows, ",
                shares.size(), " of ", step.replicas(), " replicas\n", image,
                ", ",
                range.least <= range.most
                    ? absl::StrFormat("from %.4g (black) to %.4g (white)",
                                      range.least, range.most)
                    : "with no finite value",
                "\n", shares[0].overlays.legend());
}

absl::StatusOr<Preview> PreviewOf(const Step& step, const Plan& plan,
                                  const PreviewOptions& options) {
  if (options.columns < 1 || options.columns > kMaxColumns)
    return InvalidArgument("columns must be from 1 to ", kMaxColumns, ", got ",
                           options.columns);
  MF_ASSIGN_OR_RETURN(const ImageField field,
                      FindImages(step.replica(0), plan, options.field));
  const int replicas = std::min(step.replicas(), kMaxDrawnReplicas);
  std::vector<DrawnShare> shares;
  for (int index = 0; index < replicas; ++index) {
    MF_ASSIGN_OR_RETURN(DrawnShare share,
                        ReadShare(step.replica(index), field.name, options));
    if (share.images.shape().Row() != step.replica(0)[field.name].shape().Row())
      return InvalidArgument("the rows of '", field.name,
                             "' are no longer its first dimension");
    shares.push_back(std::move(share));
  }
  MF_ASSIGN_OR_RETURN(const ValueRange range, RangeOf(shares));
  std::vector<SheetRow> rows(replicas);
  for (int index = 0; index < replicas; ++index) {
    MF_ASSIGN_OR_RETURN(rows[index], RowOf(shares[index], field.layout, range));
    rows[index].before = std::to_string(index);
  }
  const Picture sheet = DrawSheet(rows, field.layout.thumbnail_size());
  MF_ASSIGN_OR_RETURN(
      std::string png,
      EncodePng({sheet.pixels[0].data(), sheet.pixels.size() * sizeof(Rgb)},
                sheet.size));
  return Preview{std::move(png), Legend(step, field, shares, range)};
}

}  // namespace
}  // namespace internal

absl::StatusOr<Preview> DrawPreview(const Step& step, const Plan& plan,
                                    const PreviewOptions& options) {
  return internal::PreviewOf(step, plan, options);
}

}  // namespace mirrorfeed
