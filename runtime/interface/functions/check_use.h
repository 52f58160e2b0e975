#ifndef MIRRORFEED_RUNTIME_FUNCTIONS_CHECK_USE_H_
#define MIRRORFEED_RUNTIME_FUNCTIONS_CHECK_USE_H_

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "runtime/interface/functions/function_def.h"
#include "runtime/interface/graph/node.h"

namespace mirrorfeed::internal {

// Stage::CheckUse for a function of the elements of `input`. `field` is as the
// user gave it.
absl::Status CheckUseOf(const FunctionDef& function,
                        const std::optional<std::string>& field,
                        const Node& input);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_FUNCTIONS_CHECK_USE_H_
