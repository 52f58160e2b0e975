#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "base/interface/errors.h"
#include "kernels/interface/value_op.h"
#include "mirrorfeed/function.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/function_def.h"

namespace mirrorfeed {
namespace internal {
namespace {

template <int64_t kSize>
void SpreadValues(const std::byte* from, int64_t count, int64_t stride,
                  std::byte* to) {
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * stride, from + i * kSize, kSize);
}

// Copies `count` neighbouring values to places that are `stride` bytes apart.
void SpreadValues(int64_t size, const std::byte* from, int64_t count,
                  int64_t stride, std::byte* to) {
  // clang-format off
  switch (size) {
    case 1:  return SpreadValues<1>(from, count, stride, to);
    case 2:  return SpreadValues<2>(from, count, stride, to);
    case 4:  return SpreadValues<4>(from, count, stride, to);
    case 8:  return SpreadValues<8>(from, count, stride, to);
    default: return SpreadValues<16>(from, count, stride, to);
  }
  // clang-format on
}

// Writes a run of values from each field in turn.
class Stacker {
 public:
  Stacker(const ElementSpec& input, DType dtype, int64_t axis)
      : size_(DTypeSize(dtype)),
        runs_(Shape(Dims(input[0].shape).first(axis)).value_count()),
        run_(Shape(Dims(input[0].shape).subspan(axis)).value_count()) {
    for (const FieldSpec& field : input)
      casts_.push_back({.from = field.dtype, .to = dtype});
  }

  absl::Status operator()(const Call& call) const {
    if (run_ == 1) {
      WriteColumns(call);
    } else if (run_ > 1) {
      WriteRuns(call);
    }
    return absl::OkStatus();
  }

 private:
  // Few rows at a time, so that they stay in the cache from field to field.
  void WriteColumns(const Call& call) const {
    constexpr int64_t kRowsAtATime = 64;
    const int64_t rows = call.count * runs_;
    const int64_t stride = size_ * std::ssize(casts_);
    std::array<Cell, kRowsAtATime> room;
    auto* const converted = reinterpret_cast<std::byte*>(room.data());
    for (int64_t first = 0; first < rows; first += kRowsAtATime) {
      const int64_t count = std::min(kRowsAtATime, rows - first);
      for (int64_t field = 0; field < std::ssize(casts_); ++field) {
        const ValueOp& cast = casts_[field];
        const std::byte* from = call.in[field] + first * DTypeSize(cast.from);
        if (cast.from != cast.to)
          ApplyOp(cast, std::exchange(from, converted), count, converted);
        SpreadValues(size_, from, count, stride,
                     call.out[0] + first * stride + field * size_);
      }
    }
  }

  void WriteRuns(const Call& call) const {
    std::byte* to = call.out[0];
    for (int64_t run = 0; run < call.count * runs_; ++run) {
      for (size_t field = 0; field < casts_.size(); ++field) {
        const ValueOp& cast = casts_[field];
        const std::byte* const from =
            call.in[field] + run * run_ * DTypeSize(cast.from);
        if (cast.from != cast.to) {
          ApplyOp(cast, from, run_, to);
        } else {
          std::memcpy(to, from, run_ * size_);
        }
        to += run_ * size_;
      }
    }
  }

  std::vector<ValueOp> casts_;
  int64_t size_;
  // Each field of an element has `runs_` of `run_` values.
  int64_t runs_;
  int64_t run_;
};

// The dtype and shape of each field, as far as any of them tells.
absl::StatusOr<FieldSpec> StackedMember(const ElementSpec& input,
                                        std::optional<DType> dtype) {
  FieldSpec member = {"", dtype.value_or(input[0].dtype), input[0].shape};
  for (const FieldSpec& field : input) {
    const bool has_text =
        field.dtype == DType::kString || member.dtype == DType::kString;
    if (field.dtype != member.dtype && dtype && has_text)
      return InvalidArgument("cannot cast field ", field, " to ", *dtype);
    if (field.dtype != member.dtype && !dtype) {
      return InvalidArgument(
          "the fields differ in their dtype (", input[0], " and ", field, ")",
          has_text ? "" : "; give the `dtype` to cast them to");
    }
    const auto may_agree = [](int64_t a, int64_t b) {
      return a == b || a == kUnknownDim || b == kUnknownDim;
    };
    if (!std::ranges::equal(field.shape, member.shape, may_agree)) {
      return InvalidArgument("the fields differ in their shape: ", field,
                             " follows ", member.shape);
    }
    std::ranges::transform(member.shape, field.shape, member.shape.begin(),
                           std::ranges::max);
  }
  return member;
}

absl::StatusOr<Binding> BindStack(const std::string& into,
                                  fn::StackOptions options,
                                  const ElementSpec& input) {
  if (into.empty()) return InvalidArgument("`into` must name the new field");
  MF_ASSIGN_OR_RETURN(FieldSpec result, StackedMember(input, options.dtype));
  const int64_t rank = std::ssize(result.shape) + 1;
  if (options.axis < -rank || options.axis >= rank) {
    return InvalidArgument("axis must be from ", -rank, " to ", rank - 1,
                           " for fields such as ", input[0], ", got ",
                           options.axis);
  }
  const int64_t axis = options.axis + (options.axis < 0 ? rank : 0);
  result.name = into;
  result.shape.insert(result.shape.begin() + axis, std::ssize(input));
  // Counted from the end, the axis is the same in a row.
  options.axis = axis - rank;
  return Binding{.output = {result},
                 .run = Stacker(input, result.dtype, axis),
                 .row_wise = axis > 0,
                 .bind_rows = [into, options](const ElementSpec& row) {
                   return BindStack(into, options, row);
                 }};
}

}  // namespace
}  // namespace internal

Function fn::Stack(std::vector<std::string> fields, std::string into,
                   const StackOptions& options) {
  using internal::Concat;
  internal::FunctionDef def = {
      .name = Concat("stack of ", fields.size(), " into ", into),
      .keeps_values = true,
      .constants = Concat(
          ", fields ", absl::StrJoin(fields, ", "), ", axis ", options.axis,
          options.dtype ? Concat(", dtype ", *options.dtype) : "")};
  def.bind =
      [into = std::move(into), options, is_empty = fields.empty()](
          const ElementSpec& input) -> absl::StatusOr<internal::Binding> {
    if (is_empty) return internal::InvalidArgument("`fields` is empty");
    return internal::BindStack(into, options, input);
  };
  def.fields = std::move(fields);
  return internal::MakeFunction(std::move(def));
}

}  // namespace mirrorfeed
