// Pipeline files: a dataset and its strategy, in YAML or JSON. Any thread may
// load one, and the result is a plain value.

#ifndef MIRRORFEED_PIPELINE_FILE_H_
#define MIRRORFEED_PIPELINE_FILE_H_

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/feed.h"
#include "mirrorfeed/function.h"
#include "mirrorfeed/strategy.h"

namespace mirrorfeed {

struct PipelineFile {
  Dataset data;
  // For MirroredStrategy::Create and Distribute.
  StrategyOptions strategy = {};
  FeedOptions feed = {};
  // Whether the file has a `strategy` section. If not, `strategy` is no choice
  // of its author, and a program may use its own or
  // FeedOptions::whole_elements.
  bool has_strategy = false;
};

// Where a file uses a function.
struct FunctionUse {
  Dataset input;
  // As in MapOptions.
  std::optional<std::string> field = std::nullopt;
  // In a filter, and not a map.
  bool is_predicate = false;
};
using FunctionFactory =
    std::function<absl::StatusOr<Function>(const FunctionUse&)>;

struct LoadOptions {
  // The program's own functions, for `map: {fn: NAME}`. One of these hides a
  // built-in function of the same name.
  std::map<std::string, Function> functions = {};
  // Each is "KEY=VALUE", and changes the file as it is read, in turn. The value
  // is YAML, and the key a path such as "strategy.replicas" or
  // "pipeline.shuffle.seed". docs/reference/pipeline-files.md has the rules.
  std::vector<std::string> overrides = {};
  // As `functions`, for those that must see their input to know their output.
  std::map<std::string, FunctionFactory> function_factories = {};
};

// Opens the arrays that the file names, too. An error starts with the path,
// line and column; a mistake in the file itself is InvalidArgument.
absl::StatusOr<PipelineFile> LoadPipelineFile(const std::filesystem::path& path,
                                              const LoadOptions& options = {});

// The JSON Schema (draft 7) of pipeline files. It checks names and types.
// Ranges, fields and files are checked by LoadPipelineFile.
std::string PipelineFileSchema();

}  // namespace mirrorfeed

#endif  // MIRRORFEED_PIPELINE_FILE_H_
