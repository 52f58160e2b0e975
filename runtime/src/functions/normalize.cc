#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "kernels/interface/value_op.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/function_def.h"
#include "runtime/interface/functions/number.h"
#include "runtime/interface/functions/value_ops.h"

namespace mirrorfeed {
namespace internal {
namespace {

// The shortest run of values that is handed to SIMD.
constexpr int64_t kShortestPeriod = 1024;

// Whether the field is of uint8, or has only been cast and moved about since.
bool HoldsLevels(const Node& node, const std::string& name) {
  const ElementSpec& spec = node.properties().spec;
  const auto field = std::ranges::find(spec, name, &FieldSpec::name);
  if (field == spec.end()) return false;
  if (field->dtype == DType::kUInt8) return true;
  const Stage& stage = *node.stage();
  return stage.KeepsValues(node, name) &&
         std::ranges::any_of(node.inputs(), [&](const NodePtr& input) {
           return HoldsLevels(*input, stage.OriginOf(node, name));
         });
}

class Normalization {
 public:
  Normalization(std::vector<double> mean, std::vector<double> deviation,
                fn::NormalizeOptions options)
      : mean_(std::move(mean)),
        deviation_(std::move(deviation)),
        options_(std::move(options)) {
    if (options_.imaginary_mean.empty()) options_.imaginary_mean = {0};
  }

  // For fingerprints. What is as by default is left out.
  std::string Constants() const {
    std::string text = Concat(", mean ", NumbersText(mean_), ", std ",
                              NumbersText(deviation_));
    if (has_imaginary_mean())
      text += ", imaginary mean " + NumbersText(options_.imaginary_mean);
    if (scale() != 1) text += ", scale " + NumberText(scale());
    if (options_.axis != -1) text += Concat(", axis ", options_.axis);
    return text;
  }

  absl::Status CheckUse(const Node& input, const ElementSpec& given) const {
    const FieldSpec& field = given[0];
    const auto is_small = [](double value) { return std::abs(value) < 1; };
    if (options_.scale || deviation_.empty() ||
        !std::ranges::all_of(mean_, is_small) ||
        !std::ranges::all_of(deviation_, is_small) ||
        !HoldsLevels(input, field.name))
      return absl::OkStatus();
    return InvalidArgument(
        "mean and std look as if they were for values from 0 to 1, but field '",
        field.name,
        "' has values from 0 to 255; add `scale: 255` to divide by that first, "
        "or `scale: 1` if they are meant");
  }

  absl::StatusOr<Binding> operator()(const FieldSpec& field) const {
    // A scalar counts as one value on one axis.
    const Shape shape = field.shape.empty() ? Shape{1} : field.shape;
    const int64_t rank = std::ssize(shape);
    const int64_t axis = options_.axis + (options_.axis < 0 ? rank : 0);
    if (axis < 0 || axis >= rank)
      return InvalidArgument("field ", field, " has no axis ", options_.axis);
    MF_RETURN_IF_ERROR(Check(field, shape[axis]));
    Binding binding =
        axis == rank - 1 || channels() == 1
            ? BindOps(field, {MakeOp(field.dtype, 0, channels(),
                                     RoundUp(kShortestPeriod, channels()))})
            : BindPlanes(field, axis);
    binding.row_wise = channels() == 1 || axis > 0;
    // Counted from the end, the axis is the same in a row.
    Normalization of_rows = *this;
    of_rows.options_.axis = channels() == 1 ? -1 : axis - rank;
    if (options_.axis != -1) {
      binding.bind_rows = [of_rows](const ElementSpec& row) {
        return of_rows(row[0]);
      };
    }
    return binding;
  }

 private:
  double scale() const { return options_.scale.value_or(1); }
  bool has_imaginary_mean() const {
    return options_.imaginary_mean != std::vector<double>{0};
  }
  int64_t channels() const {
    return std::max({std::ssize(mean_), std::ssize(deviation_),
                     std::ssize(options_.imaginary_mean)});
  }
  bool is_double() const {
    return options_.dtype == DType::kFloat64 ||
           options_.dtype == DType::kComplex128;
  }
  DType ResultOf(DType from) const {
    if (!IsComplex(from)) return options_.dtype;
    return is_double() ? DType::kComplex128 : DType::kComplex64;
  }

  absl::Status Check(const FieldSpec& field, int64_t places) const {
    const DType dtype = options_.dtype;
    if (field.dtype == DType::kString)
      return InvalidArgument("field ", field, " does not hold numbers");
    if (IsComplex(field.dtype)) {
      if (dtype != DType::kFloat32 && dtype != DType::kComplex64 &&
          !is_double())
        return InvalidArgument("field ", field,
                               " needs dtype complex64 or complex128, got ",
                               dtype);
    } else if (!IsFloat(dtype)) {
      return InvalidArgument("dtype must be a float, got ", dtype);
    } else if (has_imaginary_mean()) {
      return InvalidArgument("field ", field, " has no imaginary part");
    }
    if (std::ranges::count(deviation_, 0.0) > 0)
      return InvalidArgument("std must not be 0");
    if (!std::isfinite(scale()) || scale() < 1) {
      return InvalidArgument(
          "values are divided by `scale`, so it must be at least 1, such as "
          "255; got ",
          scale());
    }
    if (places == kUnknownDim) places = channels();
    for (const auto* list : {&mean_, &deviation_, &options_.imaginary_mean}) {
      for (const double value : *list) {
        if (!std::isfinite(value))
          return InvalidArgument("mean and std must be finite, got ", value);
      }
      const int64_t length = std::ssize(*list);
      if (length == 1 || (length == places && length > 0)) continue;
      return InvalidArgument(
          "mean and std need one entry, or one for each place on ",
          options_.axis == -1 ? "the last axis"
                              : Concat("axis ", options_.axis),
          " of ", field, ", but one has ", length,
          options_.axis == -1 ? "; `axis` names another" : "");
    }
    return absl::OkStatus();
  }

  // For `count` channels from `first` on. The scale goes into the constants.
  template <typename Real>
  OwnedOp MakeOpOf(DType from, int64_t first, int64_t count,
                   int64_t period) const {
    std::vector lists = {&mean_, &deviation_};
    if (IsComplex(from)) lists.push_back(&options_.imaginary_mean);
    auto constants = std::make_shared<std::vector<Real>>();
    for (const std::vector<double>* list : lists) {
      for (int64_t i = 0; i < period; ++i) {
        constants->push_back(static_cast<Real>(
            (*list)[(first + i % count) % list->size()] * scale()));
      }
    }
    return {{.kind = ValueOp::Kind::kNormalize,
             .from = from,
             .to = ResultOf(from),
             .constants = constants->data(),
             .channels = count,
             .period = period},
            constants};
  }

  OwnedOp MakeOp(DType from, int64_t first, int64_t count,
                 int64_t period) const {
    return is_double() ? MakeOpOf<double>(from, first, count, period)
                       : MakeOpOf<float>(from, first, count, period);
  }

  // Where the axis is not the last, runs of values have one channel.
  Binding BindPlanes(const FieldSpec& field, int64_t axis) const {
    Binding binding = {
        .output = {{field.name, ResultOf(field.dtype), field.shape}}};
    const int64_t plane =
        Shape(Dims(field.shape).subspan(axis + 1)).value_count();
    const int64_t values = field.shape.value_count();
    std::vector<OwnedOp> ops;
    for (int64_t channel = 0; channel < channels(); ++channel) {
      ops.push_back(MakeOp(field.dtype, channel, 1,
                           std::clamp<int64_t>(plane, 1, kShortestPeriod)));
    }
    binding.run = [ops = std::move(ops), plane, values](const Call& call) {
      for (int64_t i = 0; i * plane < call.count * values; ++i) {
        const ValueOp& op = ops[i % ops.size()].op;
        ApplyOp(op, call.in[0] + i * plane * DTypeSize(op.from), plane,
                call.out[0] + i * plane * DTypeSize(op.to));
      }
      return absl::OkStatus();
    };
    return binding;
  }

  std::vector<double> mean_;
  std::vector<double> deviation_;
  fn::NormalizeOptions options_;
};

}  // namespace
}  // namespace internal

namespace fn {

Function Normalize(std::vector<double> mean, std::vector<double> deviation,
                   DType dtype) {
  return Normalize(std::move(mean), std::move(deviation), {.dtype = dtype});
}

Function Normalize(std::vector<double> mean, std::vector<double> deviation,
                   const NormalizeOptions& options) {
  const internal::Normalization normalization(std::move(mean),
                                              std::move(deviation), options);
  return internal::PerField(
      internal::Concat("normalize to ", options.dtype), normalization,
      {.check_use =
           std::bind_front(&internal::Normalization::CheckUse, normalization),
       .rescales = true,
       .constants = normalization.Constants(),
       .maps_values = options.axis == -1});
}

}  // namespace fn
}  // namespace mirrorfeed
