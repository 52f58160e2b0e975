#include <algorithm>
#include <span>
#include <type_traits>
#include <variant>

#include "base/src/errors.h"
#include "runtime/src/functions/function_def.h"
#include "runtime/src/functions/number.h"

namespace mirrorfeed {
namespace internal {
namespace {

// Integers are compared exactly. For floats the bound is rounded to their type
// first, so that a float32 0.1 is not greater than 0.1.
template <typename T>
absl::Status CheckGreater(std::span<const T> values, const Number& bound,
                          const std::string& field) {
  const auto widen = [](T value) {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<long double>(value);
    } else {
      return Convert<double>(value);
    }
  };
  auto limit = widen(NumberAs<T>(bound));
  if constexpr (std::is_integral_v<T>) {
    std::visit([&](auto exact) { limit = exact; }, bound);
  }
  const auto failing =
      std::ranges::find_if_not(values, [&](T x) { return widen(x) > limit; });
  if (failing == values.end()) return absl::OkStatus();
  const auto shown = [&](T value) {
    if constexpr (std::is_integral_v<T>) {
      return +value;
    } else {
      return widen(value);
    }
  };
  return InvalidArgument("field '", field, "' holds ", shown(*failing),
                         ", which is not greater than ", NumberText(bound));
}

// Not row-wise: after a batch, any one row fails the whole element.
absl::StatusOr<Binding> BindAssertGreater(const Number& bound,
                                          const FieldSpec& field) {
  if (!IsInteger(field.dtype) && !IsFloat(field.dtype)) {
    return InvalidArgument("field ", field, " does not hold real numbers");
  }
  Binding binding = {.output = {field}};
  VisitNumeric(field.dtype, [&]<typename T>(T) {
    if constexpr (std::is_arithmetic_v<T> || kIsHalf<T>) {
      binding.run = [bound, field](const Call& call) {
        const std::span values(reinterpret_cast<const T*>(call.in[0]),
                               call.count * field.shape.value_count());
        std::ranges::copy(values, reinterpret_cast<T*>(call.out[0]));
        return CheckGreater(values, bound, field.name);
      };
    }
  });
  return binding;
}

}  // namespace
}  // namespace internal

Function fn::AssertGreater(Number bound) {
  return internal::PerField("assert_greater " + internal::NumberText(bound),
                            [bound](const FieldSpec& field) {
                              return internal::BindAssertGreater(bound, field);
                            });
}

}  // namespace mirrorfeed
