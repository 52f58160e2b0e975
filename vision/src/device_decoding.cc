#include "vision/interface/device_decoding.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "mirrorfeed/status_macros.h"
#include "runtime/interface/rewrites/last_function.h"
#include "vision/interface/image_job.h"
#include "vision/interface/image_program.h"
#include "vision/src/image_rewrites.h"

namespace mirrorfeed::internal {
namespace {

bool DecodesOnGpu(const MapStep& step) {
  const ImageProgram* const program = ProgramOf(*step.function);
  return program != nullptr && program->decoding &&
         program->decoding->decoder == ImageDecoder::kGpu;
}

}  // namespace

bool AsksForGpuDecoding(const Node& root) {
  return FindNode(root, [](const Node& node) {
           const std::vector<MapStep>* const steps = node.stage()->map_steps();
           return steps != nullptr && std::ranges::any_of(*steps, DecodesOnGpu);
         }) != nullptr;
}

absl::StatusOr<std::optional<DeviceDecoding>> OffloadDecoding(
    const Offloaded& plan, const std::string& field) {
  const FieldSpec& images = FieldOf(*plan.root, field);
  if (images.shape.size() != 4) return std::nullopt;
  DeviceDecoding decoding = {.image = images.shape.Row()};
  const auto make_jobs =
      [&](MapStep step,
          const BoundMap& map) -> absl::StatusOr<std::optional<Replacement>> {
    if (!DecodesOnGpu(step) || map.results->spec()[0].shape != decoding.image) {
      return std::nullopt;
    }
    const ImageProgram& program = *ProgramOf(*step.function);
    const auto [height, width, channels] = program.SidesOf(decoding.image);
    // After a transpose, the "channels" of a normalize are columns.
    if (program.is_planar &&
        std::ranges::any_of(plan.ops, [](const OwnedOp& owned) {
          return owned.op.channels > 1 && owned.op.plane == 1;
        })) {
      return std::nullopt;
    }
    MF_ASSIGN_OR_RETURN(
        std::vector<OwnedOp> ops,
        program.OpsOn({field, DType::kUInt8, {height, width, channels}}));
    ops.insert(ops.end(), plan.ops.begin(), plan.ops.end());
    decoding.batch = {.height = static_cast<int32_t>(height),
                      .width = static_cast<int32_t>(width),
                      .channels = static_cast<int>(channels),
                      .is_planar = program.is_planar,
                      .value_bytes = static_cast<int>(DTypeSize(
                          ops.empty() ? DType::kUInt8 : ops.back().op.to))};
    decoding.levels = LevelsThrough(ops, channels);
    step.function =
        std::make_shared<const FunctionDef>(DefineJobMaker(*step.function));
    return Replacement{.steps = {std::move(step)}, .least_rank = 3};
  };
  MF_ASSIGN_OR_RETURN(decoding.root,
                      ReplaceLastFunction(plan.root, field, make_jobs));
  if (decoding.root == nullptr) return std::nullopt;
  return decoding;
}

}  // namespace mirrorfeed::internal
