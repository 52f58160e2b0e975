#ifndef MIRRORFEED_RUNTIME_FUNCTIONS_CALLABLE_STATE_H_
#define MIRRORFEED_RUNTIME_FUNCTIONS_CALLABLE_STATE_H_

#include <string>

#include "absl/status/status.h"
#include "runtime/interface/functions/function_def.h"
#include "runtime/interface/graph/state.h"

namespace mirrorfeed::internal {

// Whether a function that is not pure can be wound back.
inline bool IsRestorable(const FunctionDef& function) {
  return !function.is_users || function.restore != nullptr;
}

// What the hooks of a user's callable give and take. `label` is the stage's.
void SaveCallable(const FunctionDef& function, const std::string& label,
                  const void* cursor, State& state);
absl::Status RestoreCallable(const FunctionDef& function,
                             const std::string& label, StateReader& state);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_FUNCTIONS_CALLABLE_STATE_H_
