// The sources of pipeline files. Those of file formats come from their folders.

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "config/src/formats.h"
#include "config/src/sections.h"
#include "mirrorfeed/files.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal::config {
namespace {

using std::optional;

absl::StatusOr<Dataset> ReadTensorSlices(const LoadOptions& /*options*/,
                                         const Node& node) {
  if (!node.is_map()) return node.MustBe("a mapping of field names to arrays");
  std::vector<std::pair<std::string, Array>> fields;
  for (const Node& field : node.children) {
    MF_ASSIGN_OR_RETURN(Array array, ReadArray(field));
    fields.emplace_back(field.key, std::move(array));
  }
  return FromTensorSlices(std::move(fields));
}

absl::StatusOr<std::vector<Dataset>> ReadPipelines(const Node& node,
                                                   const LoadOptions& options) {
  if (!node.is_list()) return node.MustBe("a list of pipelines");
  std::vector<Dataset> pipelines;
  for (const Node& item : node.children) {
    MF_ASSIGN_OR_RETURN(Dataset pipeline, ReadPipeline(item, options));
    pipelines.push_back(std::move(pipeline));
  }
  return pipelines;
}

absl::StatusOr<Dataset> ReadZip(const LoadOptions& options, PipelineList list) {
  MF_ASSIGN_OR_RETURN(const std::vector<Dataset> inputs,
                      ReadPipelines(*list.node, options));
  return Zip(inputs);
}

absl::StatusOr<Dataset> ReadSample(const LoadOptions& options,
                                   PipelineList list,
                                   const optional<std::vector<double>>& weights,
                                   optional<int64_t> seed,
                                   optional<bool> reshuffle,
                                   optional<bool> stop) {
  MF_ASSIGN_OR_RETURN(const std::vector<Dataset> inputs,
                      ReadPipelines(*list.node, options));
  return SampleFromDatasets(inputs, {weights.value_or(std::vector<double>()),
                                     seed, reshuffle, stop.value_or(false)});
}

absl::StatusOr<Dataset> ReadBlend(const LoadOptions& options, PipelineList list,
                                  const optional<std::vector<double>>& weights,
                                  const optional<WeightsSchedule>& schedule,
                                  optional<OnExhausted> on_exhausted) {
  MF_ASSIGN_OR_RETURN(const std::vector<Dataset> inputs,
                      ReadPipelines(*list.node, options));
  return Blend(inputs, {weights.value_or(std::vector<double>()),
                        schedule.value_or(WeightsSchedule()),
                        on_exhausted.value_or(OnExhausted::kError)});
}

using SourceEntry = Entry<Dataset, LoadOptions>;

std::vector<SourceEntry> BasicSources() {
  return {
      {"range",
       "Counts from `start` (default 0) up to but not including `stop`, by "
       "`step` (default 1). The numbers are the int64 field `value`.",
       {"stop", "start", "step"},
       [](const LoadOptions&, int64_t stop, optional<int64_t> start,
          optional<int64_t> step) {
         return Range(start.value_or(0), stop, step.value_or(1));
       }},
      {"from_tensor_slices",
       "Makes one element from each row of some arrays, given as a mapping "
       "from field names to arrays. The arrays must have the same number of "
       "rows. They are not copied.",
       ReadTensorSlices, [] { return MappingOf(FormOf(As<ArrayNode>())); }},
      {"list_files",
       "Yields the field `path` for each file that matches `pattern`: a name, "
       "a glob or a list of them. All matches are sorted together.",
       {"pattern"},
       [](const LoadOptions&, const Files& files) { return ListFiles(files); }},
  };
}

std::vector<SourceEntry> CombiningSources() {
  return {
      {"zip",
       "Joins element i of each of the `pipelines` into one element. Their "
       "field names must differ. It ends when the shortest pipeline ends.",
       {"pipelines"},
       ReadZip},
      {"sample_from_datasets",
       "Takes each element from one of the `pipelines`, chosen at random by "
       "`weights` (default equal). It ends when all have ended, or when the "
       "first has if `stop_on_empty_dataset` is true.",
       {"pipelines", "weights", "seed", "reshuffle_each_iteration",
        "stop_on_empty_dataset"},
       ReadSample},
      {"blend",
       "Mixes the `pipelines` without random draws, so each stays within 2 "
       "elements of its share of `weights` (default equal). `schedule` is a "
       "list of {after, weights} that changes the weights after that many "
       "elements. `on_exhausted` (default error) says what happens when one "
       "pipeline runs out.",
       {"pipelines", "weights", "schedule", "on_exhausted"},
       ReadBlend},
  };
}

}  // namespace

const std::vector<SourceEntry>& Sources() {
  static const auto& catalog =
      *new auto(Joined({BasicSources(), FormatSources(), CombiningSources()}));
  return catalog;
}

}  // namespace mirrorfeed::internal::config
