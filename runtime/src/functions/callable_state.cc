#include "runtime/src/functions/callable_state.h"

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"

namespace mirrorfeed::internal {

void SaveCallable(const FunctionDef& function, const std::string& label,
                  const void* cursor, State& state) {
  absl::StatusOr<std::string> own = std::string();
  if (function.save != nullptr) {
    state.RegisterCallable(&function, cursor, label);
    own = CatchExceptions(
        [&]() -> absl::StatusOr<std::string> { return function.save(); });
  } else if (!IsRestorable(function)) {
    own = FailedPrecondition(
        "the callable's state is unknown; declare it pure, or give it save "
        "and restore in CallableOptions (in Python, state_dict and "
        "load_state_dict)");
  }
  state.MarkIncomplete(Annotate(label, own.status()));
  state.Write(own.value_or(""));
}

absl::Status RestoreCallable(const FunctionDef& function,
                             const std::string& label, StateReader& state) {
  const std::string_view own = state.ReadBytes();
  if (function.restore == nullptr || !state.status().ok())
    return state.status();
  return Annotate(label,
                  CatchExceptions([&] { return function.restore(own); }));
}

}  // namespace mirrorfeed::internal
