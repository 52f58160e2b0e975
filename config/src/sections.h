// The readers of a pipeline file's parts.

#ifndef MIRRORFEED_CONFIG_SRC_SECTIONS_H_
#define MIRRORFEED_CONFIG_SRC_SECTIONS_H_

#include "absl/status/statusor.h"
#include "config/src/node.h"
#include "mirrorfeed/pipeline_file.h"

namespace mirrorfeed::internal::config {

// A list of a source and its stages.
absl::StatusOr<Dataset> ReadPipeline(const Node& node,
                                     const LoadOptions& options);

// Such as {npy: PATH}.
absl::StatusOr<Tensor> ReadArray(const Node& node);

// The arguments of a `map` stage, applied to `input`.
absl::StatusOr<Dataset> ReadMap(const Node& node, const Dataset& input,
                                const LoadOptions& options);

absl::Status ReadStrategy(const Node& node, PipelineFile& file);
absl::Status ReadOptions(const Node& node, PipelineFile& file);

}  // namespace mirrorfeed::internal::config

#endif  // MIRRORFEED_CONFIG_SRC_SECTIONS_H_
