// The readers of a pipeline file's parts.

#ifndef MIRRORFEED_CONFIG_SRC_SECTIONS_H_
#define MIRRORFEED_CONFIG_SRC_SECTIONS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "config/src/catalog.h"
#include "config/src/node.h"
#include "mirrorfeed/pipeline_file.h"

namespace mirrorfeed::internal::config {

// A list of a source and its stages.
absl::StatusOr<Dataset> ReadPipeline(const Node& node,
                                     const LoadOptions& options);

// Such as {npy: PATH}.
absl::StatusOr<Array> ReadArray(const Node& node);

// A value or nested lists of them.
absl::StatusOr<Tensor> ReadValues(const Node& values, DType dtype);

// What a source or stage is given besides its arguments.
struct Input : Dataset {
  const LoadOptions& options;
};

const std::vector<Entry<Dataset, LoadOptions>>& Sources();
const std::vector<Entry<Dataset, Input>>& Stages();

// Each reads the arguments of a stage.
absl::StatusOr<Dataset> ReadMap(const Input& input, const Node& node);
absl::StatusOr<Dataset> ReadFilter(const Input& input, const Node& node);
absl::StatusOr<Dataset> ReadInterleave(const Input& input, const Node& node);
absl::StatusOr<Dataset> ReadFlatMap(const Input& input, const Node& node);
absl::StatusOr<Dataset> ReadPaddedBatch(const Input& input, const Node& node);
absl::StatusOr<Dataset> ReadBucketByLength(const Input& input,
                                           const Node& node);

absl::Status ReadStrategy(const Node& node, PipelineFile& file);
absl::Status ReadOptions(const Node& node, PipelineFile& file);

}  // namespace mirrorfeed::internal::config

#endif  // MIRRORFEED_CONFIG_SRC_SECTIONS_H_
