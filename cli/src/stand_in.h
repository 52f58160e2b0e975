#ifndef MIRRORFEED_CLI_STAND_IN_H_
#define MIRRORFEED_CLI_STAND_IN_H_

#include <chrono>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cli/src/flags.h"
#include "mirrorfeed/strategy.h"

namespace mirrorfeed::cli {

// Does in each step what --step-time and --all-reduce say that a model would.
class StandIn {
 public:
  static absl::StatusOr<StandIn> Create(const MirroredStrategy& strategy,
                                        const Flags& flags);

  absl::Status Step() const;

 private:
  StandIn(MirroredStrategy strategy, std::chrono::nanoseconds time)
      : strategy_(std::move(strategy)), time_(time) {}

  MirroredStrategy strategy_;
  std::chrono::nanoseconds time_;
  std::optional<PerReplica> gradients_;
};

}  // namespace mirrorfeed::cli

#endif  // MIRRORFEED_CLI_STAND_IN_H_
