#include "runtime/interface/graph/drawn_seeds.h"

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "runtime/interface/graph/state.h"

namespace mirrorfeed::internal {

DrawnSeeds SeedsDrawnBy(const Node& root) {
  DrawnSeeds seeds;
  int64_t place = 0;
  ForEachNode(root, [&](const Node& node) {
    if (const std::optional<int64_t> seed = node.stage()->drawn_seed())
      seeds[place] = *seed;
    if (!node.is(StageKind::kPrefetch)) ++place;
  });
  return seeds;
}

absl::StatusOr<NodePtr> WithDrawnSeeds(const NodePtr& root,
                                       const DrawnSeeds& seeds) {
  int64_t place = 0;
  return BottomUp(root, [&](const NodePtr& node) -> absl::StatusOr<NodePtr> {
    if (node->is(StageKind::kPrefetch)) return node;
    const auto seed = seeds.find(place++);
    if (seed == seeds.end() || !node->stage()->drawn_seed()) return node;
    return node->With(node->stage()->WithDrawnSeed(seed->second),
                      node->inputs());
  });
}

void WriteSeeds(const DrawnSeeds& seeds, State& state) {
  state.Write(std::ssize(seeds));
  for (const auto& [place, seed] : seeds) {
    state.Write(place);
    state.Write(seed);
  }
}

DrawnSeeds ReadSeeds(StateReader& state) {
  DrawnSeeds seeds;
  for (int64_t left = state.ReadListSize(); left > 0; --left) {
    const int64_t place = state.ReadInt();
    seeds[place] = state.ReadInt();
  }
  return seeds;
}

}  // namespace mirrorfeed::internal
