#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <type_traits>
#include <variant>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "kernels/interface/value_op.h"
#include "mirrorfeed/function.h"
#include "runtime/interface/functions/function_def.h"
#include "runtime/interface/functions/number.h"
#include "runtime/interface/functions/value_ops.h"

namespace mirrorfeed {
namespace internal {
namespace {

constexpr double kNoBound = std::numeric_limits<double>::infinity();

// A long double holds every 64-bit integer.
long double ExactBound(const Number& bound) {
  return std::visit([](long double exact) { return exact; }, bound);
}

template <typename T>
absl::StatusOr<Cell> ClipBounds(const Number& min, const Number& max,
                                const FieldSpec& field) {
  if constexpr (std::is_integral_v<T>) {
    const long double low = ExactBound(min);
    const long double high = ExactBound(max);
    if (low != std::trunc(low) || high != std::trunc(high))
      return InvalidArgument("field ", field,
                             " needs whole bounds; cast it to a float first");
    if (low > kHighest<T> || high < kLowest<T>)
      return InvalidArgument("field ", field,
                             " can hold no value within the bounds");
    return Cell{
        ToCell(static_cast<T>(std::max<long double>(low, kLowest<T>))).low,
        ToCell(static_cast<T>(std::min<long double>(high, kHighest<T>))).low};
  } else if constexpr (std::is_floating_point_v<T> || kIsHalf<T>) {
    return Cell{ToCell(NumberAs<T>(min)).low, ToCell(NumberAs<T>(max)).low};
  } else {
    return InvalidArgument("field ", field, " does not hold real numbers");
  }
}

absl::StatusOr<Binding> BindClip(const std::optional<Number>& min,
                                 const std::optional<Number>& max,
                                 const FieldSpec& field) {
  if (!min && !max) return InvalidArgument("it needs `min`, `max` or both");
  const Number low = min.value_or(-kNoBound);
  const Number high = max.value_or(kNoBound);
  if (std::isnan(ExactBound(low)) || std::isnan(ExactBound(high)))
    return InvalidArgument("a bound must not be NaN");
  if (ExactBound(low) > ExactBound(high))
    return InvalidArgument("min must not be greater than max");
  // A string is refused as a bool is.
  absl::StatusOr<Cell> bounds = ClipBounds<Bool>(low, high, field);
  VisitNumeric(field.dtype, [&]<typename T>(T) {
    bounds = ClipBounds<T>(low, high, field);
  });
  if (!bounds.ok()) return bounds.status();
  return BindOps(field, {{{.kind = ValueOp::Kind::kClip,
                           .from = field.dtype,
                           .to = field.dtype,
                           .operand = *bounds}}});
}

}  // namespace
}  // namespace internal

Function fn::Clip(std::optional<Number> min, std::optional<Number> max) {
  std::string name = "clip";
  if (min) name += " from " + internal::NumberText(*min);
  if (max) name += " to " + internal::NumberText(*max);
  return internal::PerField(std::move(name),
                            [min, max](const FieldSpec& field) {
                              return internal::BindClip(min, max, field);
                            },
                            {.maps_values = true});
}

}  // namespace mirrorfeed
