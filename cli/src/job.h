// A pipeline file with the command line's settings, ready to run.

#ifndef MIRRORFEED_CLI_JOB_H_
#define MIRRORFEED_CLI_JOB_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cli/src/flags.h"
#include "cli/src/interrupt.h"
#include "cli/src/stand_in.h"
#include "cli/src/stopwatch.h"
#include "mirrorfeed/mirrorfeed.h"

namespace mirrorfeed::cli {

class Job {
 public:
  // Keeps the restored state in `file`, so that each run of a sweep starts
  // from it, whatever the one before has saved.
  static absl::StatusOr<Job> Start(PipelineFile& file, const Flags& flags);

  const Plan& plan() const { return feed_.plan(); }
  const Skipped& skipped() const { return feed_.skipped(); }
  std::vector<int64_t> taken() const { return feed_.position().taken(); }
  Profile TakeProfile() { return feed_.TakeProfile(); }

  // An error if the flags name a step, and the epoch has turned out to have no
  // such step.
  absl::Status CheckFoundStep() const;

  // Over all epochs, if that is known.
  std::optional<int64_t> total_steps() const { return total_steps_; }
  // Since the feed began to prepare steps, and the part spent waiting for one.
  double seconds() const { return running_.seconds(); }
  double wait_seconds() const { return wait_seconds_; }

  // Visits the steps that the flags ask for, waits for the devices, and saves
  // the state. Stopping early is no error.
  absl::Status ForEachStep(Interrupt& interrupt,
                           absl::FunctionRef<absl::Status(const Step&)> visit);

 private:
  Job(MirroredStrategy strategy, StandIn model, Feed feed,
      const PipelineFile& file, const Flags& flags);

  absl::Status SaveState();

  MirroredStrategy strategy_;
  StandIn model_;
  Feed feed_;
  std::string save_state_;
  int64_t save_every_;
  bool has_saved_ = false;
  int64_t epochs_;
  int64_t max_steps_;
  std::optional<int64_t> missing_step_;
  std::optional<int64_t> total_steps_;
  Stopwatch running_;
  double wait_seconds_ = 0;
};

}  // namespace mirrorfeed::cli

#endif  // MIRRORFEED_CLI_JOB_H_
