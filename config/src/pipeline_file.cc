#include "mirrorfeed/pipeline_file.h"

#include "config/src/arguments.h"
#include "config/src/overrides.h"
#include "config/src/sections.h"
#include "config/src/yaml.h"

namespace mirrorfeed {
namespace {

using internal::config::Node;

absl::StatusOr<PipelineFile> ReadSections(const Node& root,
                                          const LoadOptions& load_options) {
  MF_RETURN_IF_ERROR(
      MatchArguments(root, NamesOf(internal::config::Sections())).status());
  const Node* const pipeline = root.Find("pipeline");
  const Node* const strategy = root.Find("strategy");
  const Node* const options = root.Find("options");
  if (pipeline == nullptr) return root.Mistake("the file needs 'pipeline'");

  // The settings first, so that a mistake there shows before arrays are read.
  PipelineFile file = {.data = Range(0)};
  if (strategy != nullptr) MF_RETURN_IF_ERROR(ReadStrategy(*strategy, file));
  if (options != nullptr) MF_RETURN_IF_ERROR(ReadOptions(*options, file));
  MF_ASSIGN_OR_RETURN(file.data, ReadPipeline(*pipeline, load_options));
  return file;
}

}  // namespace

absl::StatusOr<PipelineFile> LoadPipelineFile(const std::filesystem::path& path,
                                              const LoadOptions& options) {
  return internal::CatchExceptions([&]() -> absl::StatusOr<PipelineFile> {
    MF_ASSIGN_OR_RETURN(Node root, internal::config::ReadYaml(path));
    if (!root.is_map()) return root.MustBe("a mapping with the key 'pipeline'");
    std::erase_if(root.children, [](const Node& entry) {
      return entry.key.starts_with(internal::config::kOwnKeyPrefix);
    });
    for (const std::string& assignment : options.overrides)
      MF_RETURN_IF_ERROR(ApplyOverride(assignment, root));
    return ReadSections(root, options);
  });
}

}  // namespace mirrorfeed
