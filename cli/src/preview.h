// What `mirrorfeed preview` draws.

#ifndef MIRRORFEED_CLI_PREVIEW_H_
#define MIRRORFEED_CLI_PREVIEW_H_

#include <string>

#include "absl/status/statusor.h"
#include "cli/src/flags.h"
#include "mirrorfeed/plan.h"
#include "mirrorfeed/step.h"

namespace mirrorfeed::cli {

struct Preview {
  std::string png;
  // What it shows and how, as lines for people.
  std::string legend;
};

// A row for each replica, read back from its device. A step with no images to
// draw is InvalidArgument.
absl::StatusOr<Preview> PreviewOf(const Step& step, const Plan& plan,
                                  const Flags& flags);

}  // namespace mirrorfeed::cli

#endif  // MIRRORFEED_CLI_PREVIEW_H_
