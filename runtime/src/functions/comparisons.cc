// The built-in functions that test each value.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <type_traits>
#include <variant>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "kernels/interface/convert.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/function.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/conformance.h"
#include "runtime/interface/functions/function_def.h"
#include "runtime/interface/functions/number.h"

namespace mirrorfeed {
namespace internal {
namespace {

template <typename T>
concept RealNumber = std::is_arithmetic_v<T> || kIsHalf<T>;

// A type that holds each value exactly, and prints as a number.
template <RealNumber T>
auto Widened(T value) {
  if constexpr (std::is_integral_v<T>) {
    return +value;
  } else {
    return Convert<double>(value);
  }
}

// Integers are compared exactly. For floats the bound is rounded to their type
// first, so that a float32 0.1 is not greater than 0.1.
template <RealNumber T>
auto BoundFor(const Number& bound) {
  if constexpr (std::is_integral_v<T>) {
    return std::visit(
        [](auto exact) { return static_cast<long double>(exact); }, bound);
  } else {
    return Widened(NumberAs<T>(bound));
  }
}

// Calls `visit(T{})` with the C++ type of the field's values.
template <typename Visitor>
absl::Status VisitReal(const FieldSpec& field, Visitor visit) {
  if (field.dtype == DType::kString || IsComplex(field.dtype)) {
    return InvalidArgument("field ", field, " does not hold real numbers");
  }
  VisitNumeric(field.dtype, [&]<typename T>(T zero) {
    if constexpr (RealNumber<T>) {
      visit(zero);
    } else {
      visit(uint8_t{});  // A bool.
    }
  });
  return absl::OkStatus();
}

template <typename T, typename Test>
Binding BindTest(const FieldSpec& field, Test test) {
  return {.output = {{field.name, DType::kBool, field.shape}},
          .run =
              [test, values = field.shape.value_count()](const Call& call) {
                std::ranges::transform(
                    std::span(reinterpret_cast<const T*>(call.in[0]),
                              call.count * values),
                    reinterpret_cast<bool*>(call.out[0]), test);
                return absl::OkStatus();
              },
          .row_wise = true};
}

template <typename Compare>
Function Comparison(std::string_view name, Number bound) {
  return PerField(Concat(name, " ", NumberText(bound)),
                  [bound](const FieldSpec& field) -> absl::StatusOr<Binding> {
                    Binding binding;
                    MF_RETURN_IF_ERROR(VisitReal(field, [&]<typename T>(T) {
                      binding = BindTest<T>(
                          field, [limit = BoundFor<T>(bound)](T value) {
                            return Compare()(Widened(value), limit);
                          });
                    }));
                    return binding;
                  });
}

absl::StatusOr<Binding> BindModEqual(int64_t divisor, int64_t remainder,
                                     const FieldSpec& field) {
  if (divisor == 0) return InvalidArgument("divisor must not be 0");
  if (!IsInteger(field.dtype))
    return InvalidArgument("field ", field, " does not hold integers");
  Binding binding;
  VisitNumeric(field.dtype, [&]<typename T>(T) {
    if constexpr (std::is_integral_v<T>) {
      binding = BindTest<T>(field, [=](T value) {
        // Wide enough for a uint64 over a negative divisor.
        __int128 rest = static_cast<__int128>(value) % divisor;
        if (rest != 0 && (rest < 0) != (divisor < 0)) rest += divisor;
        return rest == remainder;
      });
    }
  });
  return binding;
}

// Not row-wise: after a batch, any one row fails the whole element.
absl::StatusOr<Binding> BindAssertGreater(const Number& bound,
                                          const FieldSpec& field) {
  Binding binding = {.output = {field}};
  MF_RETURN_IF_ERROR(VisitReal(field, [&]<typename T>(T) {
    binding.run = [bound, field](const Call& call) {
      const std::span values(reinterpret_cast<const T*>(call.in[0]),
                             call.count * field.shape.value_count());
      std::ranges::copy(values, reinterpret_cast<T*>(call.out[0]));
      const auto failing = std::ranges::find_if_not(
          values, [limit = BoundFor<T>(bound)](T value) {
            return Widened(value) > limit;
          });
      if (failing == values.end()) return absl::OkStatus();
      return InvalidArgument("field '", field.name, "' holds ",
                             Widened(*failing), ", which is not greater than ",
                             NumberText(bound));
    };
  }));
  return binding;
}

}  // namespace

Function AssertGreater(Number bound) {
  return PerField("assert_greater " + NumberText(bound),
                  [bound](const FieldSpec& field) {
                    return BindAssertGreater(bound, field);
                  },
                  {.is_check = true});
}

}  // namespace internal

namespace fn {

Function Greater(Number value) {
  return internal::Comparison<std::greater<>>("greater", value);
}

Function Less(Number value) {
  return internal::Comparison<std::less<>>("less", value);
}

Function Equal(Number value) {
  return internal::Comparison<std::equal_to<>>("equal", value);
}

Function ModEqual(int64_t divisor, int64_t remainder) {
  return internal::PerField(
      internal::Concat("modulo ", divisor, " is ", remainder),
      [=](const FieldSpec& field) {
        return internal::BindModEqual(divisor, remainder, field);
      });
}

}  // namespace fn
}  // namespace mirrorfeed
