// The files of a worker that shares a command line with others.

#ifndef MIRRORFEED_CLI_SRC_WORKER_FILES_H_
#define MIRRORFEED_CLI_SRC_WORKER_FILES_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "mirrorfeed/pipeline_file.h"

namespace mirrorfeed::cli {

// PATH for the first worker, and PATH.N for the others.
std::string PathOfWorker(const std::string& path, int64_t worker);

// Whether this worker's state is of no use to the others, nor joined with
// theirs.
bool HasOwnState(const Plan::Sharding& sharding);

// This worker's own state if it has saved one, or else that at `path`.
absl::StatusOr<Position> LoadStateOfWorker(const std::string& path,
                                           const PipelineFile& file,
                                           const MirroredStrategy& strategy);

}  // namespace mirrorfeed::cli

#endif  // MIRRORFEED_CLI_SRC_WORKER_FILES_H_
