#include "runtime/src/rewrites/device_offload.h"

#include <memory>
#include <optional>
#include <utility>

#include "mirrorfeed/status_macros.h"
#include "runtime/src/images/image_program.h"
#include "runtime/src/rewrites/last_function.h"

namespace mirrorfeed::internal {
namespace {

// Each of these sets `ops` to what it takes off.

std::optional<Replacement> PeelValueMap(const MapStep& step,
                                        const BoundMap& map,
                                        std::vector<OwnedOp>& ops) {
  ops = map.binding.ops;
  const FieldSpec& field = map.results->spec()[0];
  // Only the host can check the channels of each element.
  if (HasChannels(ops) && field.shape.back() < 0) return std::nullopt;
  Replacement others = {.least_rank = HasChannels(ops) ? 1U : 0U};
  for (const FieldSpec& other : map.input->spec()) {
    if (step.options.field || other.name == field.name) continue;
    others.steps.emplace_back(step).options.field = other.name;
  }
  return others;
}

absl::StatusOr<std::optional<Replacement>> PeelImageValueMaps(
    MapStep step, const BoundMap& map, std::vector<OwnedOp>& ops) {
  ImageProgram program = *step.function->image;
  FieldSpec image = map.results->spec()[0];
  if (program.value_maps.empty() || !image.shape.is_known()) {
    return std::nullopt;
  }
  const auto [height, width, channels] = program.SidesOf(image.shape);
  image.shape = {height, width, channels};
  image.dtype =
      program.decoding ? DType::kUInt8 : map.input->spec()[map.first].dtype;
  MF_ASSIGN_OR_RETURN(ops, program.OpsOn(image));
  for (OwnedOp& owned : ops) {
    owned.op.plane = program.is_planar ? height * width : 1;
  }
  program.value_maps.clear();
  step.function = std::make_shared<const FunctionDef>(
      DefineImageFunction(std::move(program)));
  return Replacement{.steps = {std::move(step)}, .least_rank = 3};
}

}  // namespace

absl::StatusOr<Offloaded> OffloadLastOps(const NodePtr& root,
                                         const std::string& field,
                                         int64_t most_ops) {
  const auto value_bytes = [&](const Offloaded& plan) {
    return DTypeSize(FieldOf(*plan.root, field).dtype);
  };
  Offloaded best = {root};
  for (Offloaded tried = best;;) {
    std::vector<OwnedOp> ops;
    const auto peel =
        [&](const MapStep& step,
            const BoundMap& map) -> absl::StatusOr<std::optional<Replacement>> {
      if (step.function->maps_values) return PeelValueMap(step, map, ops);
      if (step.function->image) return PeelImageValueMaps(step, map, ops);
      return std::nullopt;
    };
    MF_ASSIGN_OR_RETURN(tried.root,
                        ReplaceLastFunction(tried.root, field, peel));
    tried.ops.insert(tried.ops.begin(), ops.begin(), ops.end());
    if (tried.root == nullptr || std::ssize(tried.ops) > most_ops) return best;
    if (value_bytes(tried) < value_bytes(best)) best = tried;
  }
}

}  // namespace mirrorfeed::internal
