#include "vision/src/image_rewrites.h"

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/rewrites/rewrite.h"
#include "runtime/interface/stages/map.h"
#include "vision/src/image_operators.h"
#include "vision/src/image_program.h"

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

absl::StatusOr<NodePtr> ImageRewrites::FuseWithNext(const NodePtr& node,
                                                    RewriteLog& changes) const {
  const Node& input = *node->inputs()[0];
  MapStep step = input.stage()->map_steps()->front();
  const MapStep& next = node->stage()->map_steps()->front();
  const ElementSpec& between = input.properties().spec;
  if (OnlyField(step, between) != OnlyField(next, between)) return node;

  std::optional<ImageProgram> program = program_->Then(next.function);
  if (!program) return node;
  if (step.function->seed && program->key_ordinals.empty())
    program->key_ordinals.push_back(input.ordinal());
  if (next.function->seed) program->key_ordinals.push_back(node->ordinal());
  step.function = std::make_shared<const FunctionDef>(
      DefineImageFunction(*std::move(program)));
  step.options.deterministic &= next.options.deterministic;
  changes.Add(*node,
              "joins the image function before it, so that only the pixels "
              "that are kept are made");
  return input.With(MakeMapStage({std::move(step)}), input.inputs());
}

absl::StatusOr<std::optional<Replacement>> ImageRewrites::PeelValueOps(
    MapStep step, const BoundMap& map, std::vector<OwnedOp>& ops) const {
  ImageProgram program = *program_;
  FieldSpec image = map.results->spec()[0];
  if (program.value_maps.empty() || program.erases() ||
      !image.shape.is_known()) {
    return std::nullopt;
  }
  const PixelGrid grid = program.GridOf(image.shape);
  image.shape = {grid.height, grid.width, grid.channels};
  image.dtype = program.SourceDType(map);
  MF_ASSIGN_OR_RETURN(ops, program.OpsOn(image));
  for (OwnedOp& owned : ops) {
    owned.op.plane = grid.is_planar ? grid.pixel_count() : 1;
  }
  program.value_maps.clear();
  step.function = std::make_shared<const FunctionDef>(
      DefineImageFunction(std::move(program)));
  return Replacement{.steps = {std::move(step)}, .least_rank = 3};
}

const DeviceOperatorFactory* ImageRewrites::device_operator() const {
  const auto& decoding = program_->decoding;
  if (decoding && decoding->decoder == ImageDecoder::kGpu)
    return &DeviceDecodingFactory();
  // It still has these only if the device cannot simply apply them to the copy.
  return program_->value_maps.empty() ? nullptr : &DeviceFinishingFactory();
}

const ImageProgram* ProgramOf(const FunctionDef& function) {
  const auto* const rewrites =
      dynamic_cast<const ImageRewrites*>(function.rewrites.get());
  return rewrites != nullptr ? &rewrites->program() : nullptr;
}

}  // namespace mirrorfeed::internal
