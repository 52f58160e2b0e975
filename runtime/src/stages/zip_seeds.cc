#include "runtime/src/stages/zip_seeds.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "kernels/interface/philox.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/drawn_seeds.h"
#include "runtime/interface/stages/map.h"

namespace mirrorfeed::internal {
namespace {

// Some fields of a node; none if nobody can tell which.
using FieldSet = std::optional<std::set<std::string>>;

// One branch's use of a drawn seed.
struct SeedUse {
  const Node* node;
  // The randomly changed fields that reach the zip.
  FieldSet views;
};
using SeedUses = std::multimap<int64_t, SeedUse>;

// The fields of an input of `node` that `wanted` are made from.
FieldSet OriginsOf(const Node& node, const FieldSet& wanted) {
  if (!wanted || node.inner_example() != nullptr) return std::nullopt;
  if (const std::vector<MapStep>* const steps = node.stage()->map_steps()) {
    const auto& [function, options, is_vectorized, label] = steps->front();
    const bool takes_all =
        function->is_users && !function->per_field && !options.field;
    const ElementSpec& input = node.inputs()[0]->properties().spec;
    if (input.size() == 1) return std::set{input[0].name};
    if (takes_all || !function->fields.empty()) return std::nullopt;
  }
  std::set<std::string> origins;
  for (const std::string& field : *wanted)
    origins.insert(node.stage()->OriginOf(node, field));
  return origins;
}

// Those that a stage changes at random, with its main one first. It is empty
// for a stage that only draws an order, which the branches of a zip must share.
std::vector<std::string> ResultsOf(const Node& node) {
  const std::vector<MapStep>* const steps = node.stage()->map_steps();
  if (steps == nullptr)
    return node.traits().seeds_by_position ? node.traits().reads
                                           : std::vector<std::string>();
  const MapChain chain =
      *steps->front().Bind(node.inputs()[0]->properties().spec);
  std::vector<std::string> results;
  for (const FieldSpec& field : chain[0]->results->spec())
    results.push_back(field.name);
  return results;
}

SeedUse UseOf(const Node& node, std::vector<std::string> results,
              const FieldSet& wanted) {
  if (results.size() == 1) return {&node, std::set{results[0]}};
  if (!wanted) return {&node, std::nullopt};
  // A mask or a label belongs with its image.
  const std::vector<MapStep>* const steps = node.stage()->map_steps();
  if (steps == nullptr || !steps->front().function->companions.empty())
    results.resize(1);
  std::erase_if(results, [&](const std::string& field) {
    return !wanted->contains(field);
  });
  return {&node, std::set(results.begin(), results.end())};
}

absl::StatusOr<bool> RepeatsDraws(const SeedUses& earlier, int64_t seed,
                                  const SeedUse& use) {
  for (auto [entry, end] = earlier.equal_range(seed); entry != end; ++entry) {
    const SeedUse& other = entry->second;
    if (other.node != use.node) return true;
    if (!other.views || !use.views) {
      return InvalidArgument(
          use.node->label(),
          " is in two branches of a zip, which may want two views or the parts "
          "of one; give it a seed to have them draw alike, or make a function "
          "for each branch");
    }
    if (std::ranges::find_first_of(*use.views, *other.views) !=
        use.views->end())
      return true;
  }
  return false;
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
  const std::optional<int64_t> drawn = stage->drawn_seed();
  if (const auto results =
          drawn ? ResultsOf(*node) : std::vector<std::string>();
      drawn && !results.empty()) {
    SeedUse use = UseOf(*node, results, wanted);
    int64_t seed = *drawn;
    for (;;) {
      MF_ASSIGN_OR_RETURN(const bool repeats, RepeatsDraws(earlier, seed, use));
      if (!repeats) break;
      // It follows from the first, so all workers find the same.
      seed = static_cast<int64_t>(
          PhiloxStream{static_cast<uint64_t>(seed)}.Word64(0) >> 33);
    }
    if (seed != *drawn) stage = stage->WithDrawnSeed(seed);
    own.emplace(seed, std::move(use));
  }
  if (stage == node->stage() && inputs == node->inputs()) return node;
  return node->With(std::move(stage), std::move(inputs));
}

}  // namespace

std::vector<Dataset> ReseedBranches(std::vector<Dataset> branches) {
  SeedUses earlier;
  // They keep the nodes alive that `earlier` points to.
  const std::vector<Dataset> originals = branches;
  for (Dataset& branch : branches) {
    if (!branch.node().ok()) break;
    const NodePtr last = *branch.node();
    if (SeedsDrawnBy(*last).empty()) continue;
    std::set<std::string> fields;
    for (const FieldSpec& field : last->properties().spec)
      fields.insert(field.name);
    SeedUses own;
    branch = Dataset(Reseeded(last, fields, earlier, own));
    earlier.merge(own);
  }
  return branches;
}

}  // namespace mirrorfeed::internal
