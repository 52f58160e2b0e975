// A pipeline file, with the command line's settings in place of its own.

#ifndef MIRRORFEED_CLI_LOAD_H_
#define MIRRORFEED_CLI_LOAD_H_

#include "absl/status/statusor.h"
#include "cli/src/flags.h"
#include "mirrorfeed/pipeline_file.h"

namespace mirrorfeed::cli {

absl::StatusOr<PipelineFile> LoadWithFlags(const Flags& flags);

// With no strategy and one worker, the one replica gets each element whole.
FeedOptions FeedOptionsFor(const PipelineFile& file,
                           const MirroredStrategy& strategy);

}  // namespace mirrorfeed::cli

#endif  // MIRRORFEED_CLI_LOAD_H_
