#include "runtime/src/stages/zip_seeds.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/interface/philox.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/stages/map.h"

namespace mirrorfeed::internal {
namespace {

using FieldSet = std::set<std::string>;

// One branch's use of a drawn seed.
struct SeedUse {
  const Node* map;
  // Those of the map's results that reach the zip.
  FieldSet results;
};
using SeedUses = std::multimap<int64_t, SeedUse>;

// Those of an input of `node` that `wanted` are made from.
FieldSet OriginsOf(const Node& node, const FieldSet& wanted) {
  FieldSet origins;
  for (const std::string& field : wanted)
    origins.insert(node.stage()->OriginOf(node, field));
  return origins;
}

FieldSet ResultsAmong(const Node& map, const FieldSet& wanted) {
  const MapChain chain = *map.stage()->map_steps()->front().Bind(
      map.inputs()[0]->properties().spec);
  FieldSet results;
  for (const FieldSpec& field : chain[0]->results->spec()) {
    if (wanted.contains(field.name)) results.insert(field.name);
  }
  return results;
}

bool RepeatsDraws(const SeedUses& earlier, int64_t seed, const SeedUse& use) {
  const auto [first, end] = earlier.equal_range(seed);
  return std::any_of(first, end, [&](const auto& entry) {
    const SeedUse& other = entry.second;
    return other.map != use.map ||
           std::ranges::any_of(use.results, [&](const std::string& field) {
             return other.results.contains(field);
           });
  });
}

// Adds the seeds that the result has to `own`.
absl::StatusOr<NodePtr> Reseeded(const NodePtr& node, const FieldSet& wanted,
                                 const SeedUses& earlier, SeedUses& own) {
  const FieldSet origins = OriginsOf(*node, wanted);
  std::vector<NodePtr> inputs = node->inputs();
  for (NodePtr& input : inputs) {
    MF_ASSIGN_OR_RETURN(input, Reseeded(input, origins, earlier, own));
  }
  StagePtr stage = node->stage();
  if (const auto drawn = stage->drawn_seed();
      drawn && stage->map_steps() != nullptr) {
    SeedUse use = {node.get(), ResultsAmong(*node, wanted)};
    // It follows from the first, so all workers find the same.
    int64_t seed = *drawn;
    while (RepeatsDraws(earlier, seed, use))
      seed = static_cast<int64_t>(
          PhiloxStream{static_cast<uint64_t>(seed)}.Word64(0) >> 33);
    if (seed != *drawn) stage = stage->WithDrawnSeed(seed);
    own.emplace(seed, std::move(use));
  }
  if (stage == node->stage() && inputs == node->inputs()) return node;
  return node->With(std::move(stage), std::move(inputs));
}

}  // namespace

std::vector<Dataset> WithOwnDraws(std::vector<Dataset> branches) {
  SeedUses earlier;
  // They keep the nodes alive that `earlier` points to.
  const std::vector<Dataset> originals = branches;
  for (Dataset& branch : branches) {
    if (!branch.node().ok()) break;
    const NodePtr last = *branch.node();
    FieldSet fields;
    for (const FieldSpec& field : last->properties().spec)
      fields.insert(field.name);
    SeedUses own;
    branch = Dataset(Reseeded(last, fields, earlier, own));
    earlier.merge(own);
  }
  return branches;
}

}  // namespace mirrorfeed::internal
