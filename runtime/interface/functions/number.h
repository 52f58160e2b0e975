#ifndef MIRRORFEED_RUNTIME_FUNCTIONS_NUMBER_H_
#define MIRRORFEED_RUNTIME_FUNCTIONS_NUMBER_H_

#include <array>
#include <charconv>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/interface/errors.h"
#include "kernels/interface/convert.h"
#include "mirrorfeed/function.h"

namespace mirrorfeed::internal {

template <typename T>
T NumberAs(const Number& number) {
  return std::visit([](auto value) { return Convert<T>(value); }, number);
}

// With as many digits as tell it from any other.
inline std::string NumberText(const Number& number) {
  std::array<char, 32> text = {};
  std::visit(
      [&text](auto value) { std::to_chars(text.begin(), text.end(), value); },
      number);
  return text.data();
}

inline std::string NumbersText(const std::vector<double>& numbers) {
  return absl::StrJoin(numbers, ", ", [](std::string* out, double number) {
    *out += NumberText(number);
  });
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_FUNCTIONS_NUMBER_H_
