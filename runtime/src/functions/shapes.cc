// The built-in functions that rearrange values and change none.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "kernels/interface/gather.h"
#include "runtime/interface/functions/conformance.h"
#include "runtime/interface/functions/function_def.h"

namespace mirrorfeed {
namespace internal {
namespace {

// `target` with its -1 worked out, as far as `field` allows.
absl::StatusOr<Shape> Resolve(Shape target, const FieldSpec& field) {
  Shape given = target;
  std::ranges::replace(given, kUnknownDim, 1);
  if (!given.is_known() || std::ranges::count(target, kUnknownDim) > 1) {
    return InvalidArgument("shape may have one -1, and no other negative");
  }
  if (!field.shape.is_known()) return target;
  const int64_t values = field.shape.value_count();
  if (given.value_count() > 0) {
    std::ranges::replace(target, kUnknownDim, values / given.value_count());
  }
  if (!target.is_known() || target.value_count() != values) {
    return InvalidArgument("the shape does not fit the ", values,
                           " values of field ", field);
  }
  return target;
}

bool HaveLikeRows(const Shape& a, const Shape& b) {
  return !a.empty() && !b.empty() && a[0] == b[0] && a.Row().is_known() &&
         b.Row().is_known() && a.Row().value_count() == b.Row().value_count();
}

absl::StatusOr<Binding> BindReshape(const Shape& target,
                                    const FieldSpec& field) {
  MF_ASSIGN_OR_RETURN(const Shape shape, Resolve(target, field));
  Binding binding = {.output = {{field.name, field.dtype, shape}}};
  if (HaveLikeRows(shape, field.shape)) {
    binding.row_wise = true;
    binding.bind_rows = fn::Reshape(shape.Row()).def()->bind;
  }
  return binding;
}

// The bytes between elements, and then between neighbours along each axis.
Shape StepsOf(const FieldSpec& field) {
  Shape steps = field.shape;
  steps.push_back(DTypeSize(field.dtype));
  for (size_t axis = field.shape.size(); axis-- > 0;) {
    steps[axis] = SaturatingMultiply(steps[axis], steps[axis + 1]);
  }
  return steps;
}

// Copies the values that lie `strides` apart, from byte `offset` on.
Binding BindView(const FieldSpec& field, const Shape& shape,
                 const Shape& strides, int64_t offset) {
  return {.output = {{field.name, field.dtype, shape}},
          .run = [=, size = DTypeSize(field.dtype)](const Call& call) {
            GatherStrided(call.in[0] + offset, shape.Stacked(call.count),
                          strides, size, call.out[0]);
            return absl::OkStatus();
          }};
}

absl::StatusOr<Binding> BindSlice(fn::SliceOptions slice,
                                  const FieldSpec& field) {
  const int64_t rank = std::ssize(field.shape);
  if (slice.step < 1) return InvalidArgument("step must be at least 1");
  if (slice.axis < -rank || slice.axis >= rank)
    return InvalidArgument("field ", field, " has no axis ", slice.axis);
  if (slice.axis < 0) slice.axis += rank;
  Shape shape = field.shape;
  Shape strides = StepsOf(field);
  int64_t offset = 0;
  if (int64_t& length = shape[slice.axis]; length != kUnknownDim) {
    const auto place = [length](int64_t position) {
      return std::clamp<int64_t>(position < 0 ? position + length : position, 0,
                                 length);
    };
    const int64_t start = place(slice.start);
    length = CeilDivide(
        std::max<int64_t>(place(slice.stop.value_or(length)) - start, 0),
        slice.step);
    int64_t& stride = strides[slice.axis + 1];
    offset = SaturatingMultiply(start, stride);
    if (length > 1) stride = SaturatingMultiply(stride, slice.step);
  }
  Binding binding = BindView(field, shape, strides, offset);
  if (slice.axis-- > 0) {
    binding.row_wise = true;
    binding.bind_rows = fn::Slice(slice).def()->bind;
  }
  return binding;
}

absl::StatusOr<Binding> BindTranspose(const std::vector<int64_t>& axes,
                                      const FieldSpec& field) {
  std::vector<int64_t> in_order(field.shape.size());
  std::iota(in_order.begin(), in_order.end(), 0);
  if (!std::ranges::is_permutation(axes, in_order)) {
    return InvalidArgument("perm must name each of the ", field.shape.size(),
                           " axes of field ", field, " once, from 0");
  }
  const Shape steps = StepsOf(field);
  Shape shape;
  Shape strides = {steps[0]};
  for (const int64_t axis : axes) {
    shape.push_back(field.shape[axis]);
    strides.push_back(steps[axis + 1]);
  }
  Binding binding = BindView(field, shape, strides, 0);
  if (!axes.empty() && axes[0] == 0) {
    std::vector<int64_t> row_axes(axes.begin() + 1, axes.end());
    for (int64_t& axis : row_axes) --axis;
    binding.row_wise = true;
    binding.bind_rows = fn::Transpose(std::move(row_axes)).def()->bind;
  }
  return binding;
}

}  // namespace

Function Identity() {
  return MakeFunction({.name = "identity",
                       .bind =
                           [](const ElementSpec& input) {
                             return Binding{.output = input, .row_wise = true};
                           },
                       .per_field = true,
                       .is_identity = true});
}

}  // namespace internal

namespace fn {

Function Reshape(Shape shape) {
  std::string name =
      internal::Concat("reshape to [", absl::StrJoin(shape, ", "), "]");
  return internal::PerField(std::move(name),
                            [shape = std::move(shape)](const FieldSpec& field) {
                              return internal::BindReshape(shape, field);
                            });
}

Function Slice(const SliceOptions& options) {
  return internal::PerField(
      internal::Concat("slice ", options.start, ":",
                       options.stop ? std::to_string(*options.stop) : "", ":",
                       options.step, " of axis ", options.axis),
      [options](const FieldSpec& field) {
        return internal::BindSlice(options, field);
      },
      {.keeps_values = true});
}

Function Transpose(std::vector<int64_t> permutation) {
  std::string name =
      internal::Concat("transpose by [", absl::StrJoin(permutation, ", "), "]");
  const bool puts_channels_first = permutation == std::vector<int64_t>{2, 0, 1};
  return internal::PerField(
      std::move(name),
      [axes = std::move(permutation)](const FieldSpec& field) {
        return internal::BindTranspose(axes, field);
      },
      {.keeps_values = true, .puts_channels_first = puts_channels_first});
}

}  // namespace fn
}  // namespace mirrorfeed
