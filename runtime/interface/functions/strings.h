#ifndef MIRRORFEED_RUNTIME_FUNCTIONS_STRINGS_H_
#define MIRRORFEED_RUNTIME_FUNCTIONS_STRINGS_H_

#include <cstddef>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "base/interface/errors.h"
#include "runtime/interface/functions/function_def.h"

namespace mirrorfeed::internal {

// All the strings of a call's first field.
inline std::span<const std::string_view> TextsOf(const Call& call,
                                                 const FieldSpec& field) {
  return {reinterpret_cast<const std::string_view*>(call.in[0]),
          static_cast<size_t>(call.count * field.shape.value_count())};
}

inline absl::Status NeedStrings(const FieldSpec& field) {
  if (field.dtype == DType::kString) return absl::OkStatus();
  return InvalidArgument("field ", field, " does not hold strings");
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_FUNCTIONS_STRINGS_H_
