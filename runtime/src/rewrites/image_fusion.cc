#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/src/images/image_program.h"
#include "runtime/src/rewrites/rewrite.h"
#include "runtime/src/stages/map.h"

namespace mirrorfeed::internal {
namespace {

// The field that a step of one function changes, if it changes just one.
std::optional<std::string> OnlyField(const MapStep& step,
                                     const ElementSpec& input) {
  return input.size() == 1
             ? input[0].name
             : step.function->FieldFor(step.options.field, input.size());
}

}  // namespace

absl::StatusOr<NodePtr> FuseImages(const NodePtr& node, Changes& changes) {
  const std::vector<MapStep>* const later = node->stage()->map_steps();
  if (later == nullptr) return node;
  const Node& input = *node->inputs()[0];
  const std::vector<MapStep>* const earlier = input.stage()->map_steps();
  if (earlier == nullptr || earlier->front().function->image == nullptr)
    return node;
  MapStep step = earlier->front();
  const MapStep& next = later->front();
  const ElementSpec& between = input.properties().spec;
  if (OnlyField(step, between) != OnlyField(next, between)) return node;

  std::optional<ImageProgram> program =
      step.function->image->Then(next.function);
  if (!program) return node;
  if (step.function->seed && program->key_ordinals.empty())
    program->key_ordinals.push_back(input.ordinal());
  if (next.function->seed) program->key_ordinals.push_back(node->ordinal());
  step.function = std::make_shared<const FunctionDef>(
      DefineImageFunction(*std::move(program)));
  step.options.deterministic &= next.options.deterministic;
  changes.Note(*node,
               "joins the image function before it, so that only the pixels "
               "that are kept are made");
  return input.With(MakeMapStage({std::move(step)}), input.inputs());
}

}  // namespace mirrorfeed::internal
