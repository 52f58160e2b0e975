// The lines of `mirrorfeed dump`. Programs depend on them: keys may be added,
// but none may change.

#ifndef MIRRORFEED_CLI_STEP_JSON_H_
#define MIRRORFEED_CLI_STEP_JSON_H_

#include <string>

#include "absl/status/statusor.h"
#include "mirrorfeed/feed.h"
#include "mirrorfeed/plan.h"
#include "mirrorfeed/remainder.h"
#include "mirrorfeed/step.h"

namespace mirrorfeed::cli {

// Reads the step back from its devices.
absl::StatusOr<std::string> StepJson(const Step& step, const Plan& plan,
                                     const FeedOptions& options);

}  // namespace mirrorfeed::cli

#endif  // MIRRORFEED_CLI_STEP_JSON_H_
