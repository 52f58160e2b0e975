#include "formats/src/columns/values.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <span>
#include <system_error>
#include <type_traits>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "base/interface/errors.h"
#include "kernels/interface/convert.h"
#include "kernels/interface/numeric.h"
#include "runtime/interface/functions/number.h"

namespace mirrorfeed::internal {
namespace {

// The type that holds all values of a T.
template <typename T>
using Widest = std::conditional_t<
    std::is_same_v<T, uint64_t>, uint64_t,
    std::conditional_t<std::is_integral_v<T> || std::is_same_v<T, Bool>,
                       int64_t, double>>;

template <typename To, typename Wide>
bool StoreExactly(Wide value, std::byte* out) {
  const To result = Convert<To>(value);
  std::memcpy(out, &result, sizeof(To));
  if constexpr (std::is_same_v<To, Bool>) {
    return value == 0 || value == 1;
  } else if constexpr (!std::is_integral_v<To>) {
    return !std::isinf(Convert<double>(result)) || std::isinf(value);
  } else if constexpr (std::is_integral_v<Wide>) {
    return std::in_range<To>(value);
  } else {
    // The largest int64 becomes 2^63 again, which it is not.
    return static_cast<double>(result) == value &&
           value < std::ldexp(1, std::numeric_limits<To>::digits);
  }
}

template <typename Wide>
absl::Status StoreAllExactly(std::span<const Wide> values, DType to,
                             std::byte* out) {
  absl::Status status;
  VisitNumeric(to, [&]<typename To>(To) {
    if constexpr (!kIsComplex<To>) {
      for (size_t i = 0; i < values.size() && status.ok(); ++i) {
        if (!StoreExactly<To>(values[i], out + i * sizeof(To)))
          status = InvalidArgument(NumberText(values[i]), " does not fit ", to);
      }
    }
  });
  return status;
}

template <typename T>
bool ParseAll(std::string_view text, T& out) {
  const auto [stop, error] =
      std::from_chars(text.data(), text.data() + text.size(), out);
  return error == std::errc() && stop == text.data() + text.size();
}

// A number that is too small for a double becomes 0, as in strtod.
bool ParseRounded(std::string_view text, double& out) {
  const auto [stop, error] =
      std::from_chars(text.data(), text.data() + text.size(), out);
  if (stop != text.data() + text.size()) return false;
  if (error != std::errc::result_out_of_range) return error == std::errc();
  return absl::SimpleAtod({text.data(), text.size()}, &out) && !std::isinf(out);
}

std::string_view WithoutPlus(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  return text;
}

std::optional<bool> BoolOfText(std::string_view text) {
  const absl::string_view word(text.data(), text.size());
  if (absl::EqualsIgnoreCase(word, "true")) return true;
  if (absl::EqualsIgnoreCase(word, "false")) return false;
  return std::nullopt;
}

template <typename T>
bool ParseValueAs(std::string_view text, std::byte* out) {
  if constexpr (std::is_arithmetic_v<T>) {
    if (T value; ParseAll(text, value)) {
      std::memcpy(out, &value, sizeof(T));
      return true;
    }
  }
  if (const std::optional<bool> truth = BoolOfText(text))
    return StoreExactly<T>(int64_t{*truth}, out);
  text = WithoutPlus(text);
  if constexpr (std::is_integral_v<T>) {
    // A double would round what has many digits.
    const std::string_view whole = text.substr(0, text.find('.'));
    if (Widest<T> value; text.find_first_not_of('0', whole.size() + 1) ==
                             std::string_view::npos &&
                         ParseAll(whole, value))
      return StoreExactly<T>(value, out);
  }
  double value = 0;
  constexpr bool kIsExact = std::is_integral_v<T> || std::is_same_v<T, Bool>;
  return (kIsExact ? ParseAll(text, value) : ParseRounded(text, value)) &&
         StoreExactly<T>(value, out) &&
         (!std::is_integral_v<T> || std::abs(value) < 0x1p53);
}

}  // namespace

absl::Status CastExactly(DType from, const std::byte* in, int64_t count,
                         DType to, std::byte* out) {
  absl::Status status;
  VisitNumeric(from, [&]<typename From>(From) {
    if constexpr (!kIsComplex<From>) {
      constexpr int64_t kTile = 256;
      std::array<Widest<From>, kTile> wide;
      for (int64_t first = 0; first < count && status.ok(); first += kTile) {
        const int64_t some = std::min(kTile, count - first);
        for (int64_t i = 0; i < some; ++i) {
          wide[i] = Convert<Widest<From>>(
              Load<From>(in + (first + i) * sizeof(From)));
        }
        status = StoreAllExactly<Widest<From>>(std::span(wide).first(some), to,
                                               out + first * DTypeSize(to));
      }
    }
  });
  return status;
}

ValueParser ParserOf(DType dtype) {
  ValueParser parser = nullptr;
  VisitNumeric(dtype, [&]<typename T>(T) {
    if constexpr (!kIsComplex<T>) parser = ParseValueAs<T>;
  });
  return parser;
}

absl::Status NotAValue(std::string_view text, DType dtype) {
  double value = 0;
  const bool is_number = ParseRounded(WithoutPlus(text), value);
  return InvalidArgument("'", Printable(text),
                         is_number ? "' does not fit " : "' is not a value of ",
                         dtype);
}

std::optional<DType> DTypeOfText(std::string_view text) {
  if (BoolOfText(text)) return DType::kBool;
  text = WithoutPlus(text);
  if (int64_t value; ParseAll(text, value)) return DType::kInt64;
  if (uint64_t value; ParseAll(text, value)) return DType::kUInt64;
  if (double value;
      text.find_first_not_of("-0123456789") != std::string_view::npos &&
      ParseRounded(text, value))
    return DType::kFloat64;
  return std::nullopt;
}

DType CommonDType(DType a, DType b) {
  if (a == b) return a;
  if (IsInteger(a) && IsInteger(b)) return DType::kUInt64;
  const auto is_number = [](DType dtype) {
    return IsInteger(dtype) || IsFloat(dtype);
  };
  return is_number(a) && is_number(b) ? DType::kFloat64 : DType::kString;
}

}  // namespace mirrorfeed::internal
