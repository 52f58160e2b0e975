// Early returns for functions that give absl::Status or absl::StatusOr.

#ifndef MIRRORFEED_STATUS_MACROS_H_
#define MIRRORFEED_STATUS_MACROS_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

// Returns `expression`, an absl::Status, unless it is OK.
#define MF_RETURN_IF_ERROR(expression)                            \
  do {                                                            \
    if (absl::Status mf_status = (expression); !mf_status.ok()) { \
      return mf_status;                                           \
    }                                                             \
  } while (false)

// Moves the value of `expression`, an absl::StatusOr, into `target`, which may
// be a declaration, or returns its error. It is several statements, so it needs
// braces as the body of an `if` or a loop, and a line of its own.
#define MF_ASSIGN_OR_RETURN(target, expression) \
  MF_ASSIGN_OR_RETURN_(MF_JOIN_(mf_result_, __LINE__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define MF_ASSIGN_OR_RETURN_(result, target, expression) \
  auto result = (expression);                            \
  if (!result.ok()) return result.status();              \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define MF_JOIN_(a, b) MF_JOIN_EXPANDED_(a, b)
#define MF_JOIN_EXPANDED_(a, b) a##b

#endif  // MIRRORFEED_STATUS_MACROS_H_
