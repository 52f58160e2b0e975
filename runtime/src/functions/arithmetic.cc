// The built-in functions add, multiply and cast.

#include <cmath>
#include <string>
#include <utility>

#include "base/interface/errors.h"
#include "kernels/interface/value_op.h"
#include "runtime/interface/functions/function_def.h"
#include "runtime/interface/functions/number.h"
#include "runtime/interface/functions/value_ops.h"

namespace mirrorfeed {
namespace internal {
namespace {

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
  return PerField(Concat(name, " ", NumberText(value)),
                  [kind, value](const FieldSpec& field) {
                    return BindArithmetic(kind, value, field);
                  },
                  {.maps_values = true});
}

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
      {.keeps_values = true, .maps_values = true});
}

}  // namespace fn
}  // namespace mirrorfeed
