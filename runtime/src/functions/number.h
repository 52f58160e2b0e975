#ifndef MIRRORFEED_RUNTIME_SRC_FUNCTIONS_NUMBER_H_
#define MIRRORFEED_RUNTIME_SRC_FUNCTIONS_NUMBER_H_

#include <string>
#include <variant>

#include "base/src/errors.h"
#include "kernels/src/convert.h"
#include "mirrorfeed/function.h"

namespace mirrorfeed::internal {

template <typename T>
T NumberAs(const Number& number) {
  return std::visit([](auto value) { return Convert<T>(value); }, number);
}

inline std::string NumberText(const Number& number) {
  return std::visit([](auto value) { return Concat(value); }, number);
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_FUNCTIONS_NUMBER_H_
