#ifndef MIRRORFEED_CLI_COMMANDS_H_
#define MIRRORFEED_CLI_COMMANDS_H_

#include "absl/status/status.h"
#include "cli/src/flags.h"

namespace mirrorfeed::cli {

// The exit statuses. An interrupted command gives 128 and the signal's number.
inline constexpr int kFailure = 1;
inline constexpr int kMistake = 2;

struct Outcome {
  // Before the first step, an invalid argument is the user's mistake.
  // NOLINTNEXTLINE(google-explicit-constructor): errors are returned as is.
  Outcome(const absl::Status& status);
  Outcome(int exit_status, absl::Status error);

  int exit_status;
  absl::Status error;
};

// Writes its results to stdout.
Outcome Execute(const Flags& flags);

}  // namespace mirrorfeed::cli

#endif  // MIRRORFEED_CLI_COMMANDS_H_
