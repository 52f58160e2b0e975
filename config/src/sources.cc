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
       "The int64 field `value`, from `start` (0) up to but not including "
       "`stop`, by `step` (1).",
       {"stop", "start", "step"},
       [](const LoadOptions&, int64_t stop, optional<int64_t> start,
          optional<int64_t> step) {
         return Range(start.value_or(0), stop, step.value_or(1));
       }},
      {"from_tensor_slices",
       "Element i has row i of each array, under its name. The arrays must "
       "have as many rows, and are not copied.",
       ReadTensorSlices, [] { return MappingOf(FormOf(As<ArrayNode>())); }},
      {"list_files",
       "The field `path`, for each file that matches `pattern`: a name, a glob "
       "or a list of them. All are sorted together.",
       {"pattern"},
       [](const LoadOptions&, const Files& files) { return ListFiles(files); }},
  };
}

std::vector<SourceEntry> CombiningSources() {
  return {
      {"zip",
       "Element i has the fields of element i of each pipeline, whose names "
       "must differ. It ends with the shortest.",
       {"pipelines"},
       ReadZip},
      {"sample_from_datasets",
       "Takes each element from a pipeline that is drawn by `weights` (equal). "
       "It goes on until all have ended, or with `stop_on_empty_dataset` until "
       "one has.",
       {"pipelines", "weights", "seed", "reshuffle_each_iteration",
        "stop_on_empty_dataset"},
       ReadSample},
      {"blend",
       "Takes elements from the pipelines in turns, so that each stays "
       "within 2 of its share of `weights` (equal). A `schedule` gives other "
       "weights `after` so many elements. A pipeline that runs out is an "
       "error, "
       "unless `on_exhausted` is repeat or continue.",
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
