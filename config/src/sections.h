// The readers of a pipeline file's parts.

#ifndef MIRRORFEED_CONFIG_SECTIONS_H_
#define MIRRORFEED_CONFIG_SECTIONS_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "config/interface/node.h"
#include "config/src/catalog.h"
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

using StageEntry = Entry<Dataset, Input>;

const std::vector<Entry<Dataset, LoadOptions>>& Sources();
const std::vector<StageEntry>& Stages();
const std::vector<Entry<Array>>& Arrays();
// A kind's own, and those that all kinds take.
std::vector<Parameter> ParametersOfArray(const Entry<Array>& kind);
const std::vector<Entry<Function>>& BuiltInFunctions();

// Parts of those.
std::vector<Entry<Function>> ImageFunctions();
std::vector<Entry<Function>> AugmentationFunctions();
std::vector<StageEntry> MixStages();

// The stages that take more than a few lines.
StageEntry MapEntry();
StageEntry FilterEntry();
StageEntry InterleaveEntry();
StageEntry FlatMapEntry();
StageEntry PaddedBatchEntry();
StageEntry BucketByLengthEntry();
StageEntry PackEntry();

// A function with its arguments and a field, which the schema defines as
// "call".
Form CallOnFieldForm();

// The keys of the file itself. Any that starts with kOwnKeyPrefix is the
// user's, as a place for anchors.
inline constexpr std::string_view kOwnKeyPrefix = "x-";
std::vector<Parameter> Sections();

// The keys of both sections of settings, by the options that they change.
enum class SettingOwner : uint8_t { kStrategy, kFeed };
std::vector<Parameter> SettingsFor(SettingOwner owner);

absl::Status ReadStrategy(const Node& node, PipelineFile& file);
absl::Status ReadOptions(const Node& node, PipelineFile& file);

}  // namespace mirrorfeed::internal::config

#endif  // MIRRORFEED_CONFIG_SECTIONS_H_
