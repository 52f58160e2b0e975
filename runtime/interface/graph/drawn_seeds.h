// The seeds that stages drew for themselves, which other workers and resumed
// runs must take over.

#ifndef MIRRORFEED_RUNTIME_GRAPH_DRAWN_SEEDS_H_
#define MIRRORFEED_RUNTIME_GRAPH_DRAWN_SEEDS_H_

#include <cstdint>
#include <map>

#include "absl/status/statusor.h"
#include "runtime/interface/graph/node.h"

namespace mirrorfeed::internal {

class State;
class StateReader;

// By the place of their stages in a walk of the graph, inputs first, that
// leaves out prefetches.
using DrawnSeeds = std::map<int64_t, int64_t>;

DrawnSeeds SeedsDrawnBy(const Node& root);

// The graph as if it had drawn `seeds`. Stages that were given one keep it.
absl::StatusOr<NodePtr> WithDrawnSeeds(const NodePtr& root,
                                       const DrawnSeeds& seeds);

void WriteSeeds(const DrawnSeeds& seeds, State& state);
DrawnSeeds ReadSeeds(StateReader& state);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_GRAPH_DRAWN_SEEDS_H_
