// The built-in functions that are one operation on each value.

#include "base/src/arithmetic.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <memory>
#include <string>
#include <utility>

#include "base/src/errors.h"
#include "kernels/src/value_op.h"
#include "runtime/src/functions/function_def.h"
#include "runtime/src/functions/number.h"
#include "runtime/src/functions/value_ops.h"

namespace mirrorfeed {
namespace internal {
namespace {

// The shortest run of values that normalise hands to SIMD.
constexpr int64_t kShortestPeriod = 1024;

absl::StatusOr<Binding> BindArithmetic(ValueOp::Kind kind, Number value,
                                       const FieldSpec& field) {
  if (field.dtype == DType::kBool || field.dtype == DType::kString) {
    return InvalidArgument("field ", field, " does not hold numbers");
  }
  if (const double* real = std::get_if<double>(&value);
      real != nullptr && IsInteger(field.dtype)) {
    if (*real != std::trunc(*real) || std::abs(*real) >= 0x1p63) {
      return InvalidArgument("field ", field, " needs a whole value, got ",
                             *real, "; cast it to a float first");
    }
    value = static_cast<int64_t>(*real);
  }
  ValueOp op = {.kind = kind, .from = field.dtype, .to = field.dtype};
  VisitNumeric(field.dtype,
               [&]<typename T>(T) { op.operand = ToCell(NumberAs<T>(value)); });
  return BindOps(field, {{op}});
}

Function Arithmetic(std::string_view name, ValueOp::Kind kind, Number value) {
  return PerField(
      Concat(name, " ", NumberText(value)),
      [kind, value](const FieldSpec& field) {
        return BindArithmetic(kind, value, field);
      },
      /*maps_values=*/true);
}

struct Normalization {
  std::vector<double> mean;
  std::vector<double> deviation;
  DType dtype;

  int64_t channels() const {
    return std::max(std::ssize(mean), std::ssize(deviation));
  }

  absl::Status Check(const FieldSpec& field) const {
    if (IsComplex(field.dtype) || field.dtype == DType::kString) {
      return InvalidArgument("field ", field, " does not hold real numbers");
    }
    if (!IsFloat(dtype)) {
      return InvalidArgument("dtype must be a float, got ", dtype);
    }
    if (std::ranges::count(deviation, 0.0) > 0) {
      return InvalidArgument("std must not be 0");
    }
    const int64_t last_dim = field.shape.empty() ? 1 : field.shape.back();
    for (const int64_t length : {std::ssize(mean), std::ssize(deviation)}) {
      const int64_t fits = last_dim == kUnknownDim ? channels() : last_dim;
      if (length == 1 || (length == fits && length > 0)) continue;
      return InvalidArgument(
          "mean and std need one entry, or one for each place on the last axis "
          "of ",
          field, ", but one has ", length);
    }
    return absl::OkStatus();
  }

  template <typename Real>
  OwnedOp MakeOp(DType from) const {
    const int64_t period = RoundUp(kShortestPeriod, channels());
    auto constants = std::make_shared<std::vector<Real>>();
    for (const std::vector<double>* list : {&mean, &deviation}) {
      for (int64_t i = 0; i < period; ++i) {
        constants->push_back(static_cast<Real>((*list)[i % list->size()]));
      }
    }
    return {{.kind = ValueOp::Kind::kNormalize,
             .from = from,
             .to = dtype,
             .constants = constants->data(),
             .channels = channels(),
             .period = period},
            constants};
  }

  absl::StatusOr<Binding> operator()(const FieldSpec& field) const {
    MF_RETURN_IF_ERROR(Check(field));
    Binding binding =
        BindOps(field, {dtype == DType::kFloat64 ? MakeOp<double>(field.dtype)
                                                 : MakeOp<float>(field.dtype)});
    binding.row_wise = channels() == 1 || field.shape.size() > 1;
    return binding;
  }
};

}  // namespace
}  // namespace internal

namespace fn {

Function Add(Number value) {
  return internal::Arithmetic("add", internal::ValueOp::Kind::kAdd, value);
}

Function Multiply(Number value) {
  return internal::Arithmetic("multiply", internal::ValueOp::Kind::kMultiply,
                              value);
}

Function Cast(DType dtype) {
  using internal::Binding;
  return internal::PerField(
      internal::Concat("cast to ", dtype),
      [dtype](const FieldSpec& field) -> absl::StatusOr<Binding> {
        if (field.dtype == dtype) return internal::BindOps(field, {});
        if (field.dtype == DType::kString || dtype == DType::kString) {
          return internal::InvalidArgument("cannot cast field ", field, " to ",
                                           dtype);
        }
        return internal::BindOps(field, {{{.from = field.dtype, .to = dtype}}});
      },
      /*maps_values=*/true);
}

Function Normalize(std::vector<double> mean, std::vector<double> deviation,
                   DType dtype) {
  std::string constants =
      internal::Concat(", mean ", internal::NumbersText(mean), ", std ",
                       internal::NumbersText(deviation));
  internal::FunctionDef def =
      *internal::PerField(internal::Concat("normalize to ", dtype),
                          internal::Normalization{std::move(mean),
                                                  std::move(deviation), dtype},
                          /*maps_values=*/true)
           .def();
  def.constants = std::move(constants);
  return internal::MakeFunction(std::move(def));
}

}  // namespace fn
}  // namespace mirrorfeed
