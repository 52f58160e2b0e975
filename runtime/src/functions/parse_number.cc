#include <charconv>
#include <cmath>
#include <cstddef>
#include <string_view>
#include <system_error>
#include <type_traits>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "kernels/interface/convert.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/function.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/function_def.h"
#include "runtime/interface/functions/strings.h"

namespace mirrorfeed {
namespace internal {
namespace {

// Without white space, a byte order mark or a plus sign.
std::string_view BareNumber(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  text = text.substr(0, text.find_last_not_of(kSpace) + 1);
  if (!text.empty()) text.remove_prefix(text.find_first_not_of(kSpace));
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  return text;
}

template <typename T>
absl::Status ParseOne(std::string_view text, DType dtype, T& out) {
  const std::string_view bare = BareNumber(text);
  // Wide enough that what is tiny for the dtype still parses, and rounds to 0.
  std::conditional_t<std::is_integral_v<T>, T, double> number = 0;
  const auto [stop, error] =
      std::from_chars(bare.data(), bare.data() + bare.size(), number);
  if (error == std::errc::invalid_argument ||
      stop != bare.data() + bare.size()) {
    return InvalidArgument("'", Printable(text), "' is not a number of ",
                           dtype);
  }
  out = Convert<T>(number);
  if (error == std::errc() &&
      std::isinf(Convert<double>(out)) == std::isinf(number))
    return absl::OkStatus();
  return InvalidArgument("'", Printable(text), "' does not fit ", dtype);
}

absl::StatusOr<Binding> BindParseNumber(DType dtype, const FieldSpec& field) {
  MF_RETURN_IF_ERROR(NeedStrings(field));
  if (!IsInteger(dtype) && !IsFloat(dtype))
    return InvalidArgument("dtype must be an integer or a float, got ", dtype);
  Binding binding = {.output = {{field.name, dtype, field.shape}},
                     .row_wise = true};
  VisitNumeric(dtype, [&]<typename T>(T) {
    if constexpr (std::is_arithmetic_v<T> || kIsHalf<T>) {
      binding.run = [field, dtype](const Call& call) {
        auto* out = reinterpret_cast<T*>(call.out[0]);
        for (const std::string_view text : TextsOf(call, field))
          MF_RETURN_IF_ERROR(ParseOne(text, dtype, *out++));
        return absl::OkStatus();
      };
    }
  });
  return binding;
}

}  // namespace
}  // namespace internal

Function fn::ParseNumber(DType dtype) {
  return internal::PerField(internal::Concat("parse_number to ", dtype),
                            [dtype](const FieldSpec& field) {
                              return internal::BindParseNumber(dtype, field);
                            });
}

}  // namespace mirrorfeed
