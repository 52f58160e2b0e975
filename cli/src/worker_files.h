// The files of a worker that shares a command line with others.

#ifndef MIRRORFEED_CLI_WORKER_FILES_H_
#define MIRRORFEED_CLI_WORKER_FILES_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mirrorfeed/pipeline_file.h"

namespace mirrorfeed::cli {

// PATH for the first worker, and PATH.N for the others.
std::string PathOfWorker(const std::string& path, int64_t worker);

// Saves the state of a worker that is in no cluster.
absl::Status SaveStateOfWorker(const Position& position,
                               const std::string& path,
                               const Plan::Sharding& sharding);

// Removes the states PATH.N-of-W that a run of this sharding will not replace,
// and that would otherwise pass for its own.
absl::Status RemoveStaleStates(const std::string& path,
                               const Plan::Sharding& sharding);

// This worker's own state if it has saved one, or else that at `path`.
absl::StatusOr<Position> LoadStateOfWorker(const std::string& path,
                                           const PipelineFile& file,
                                           const MirroredStrategy& strategy);

}  // namespace mirrorfeed::cli

#endif  // MIRRORFEED_CLI_WORKER_FILES_H_
