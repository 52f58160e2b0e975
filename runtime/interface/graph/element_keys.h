#ifndef MIRRORFEED_RUNTIME_GRAPH_ELEMENT_KEYS_H_
#define MIRRORFEED_RUNTIME_GRAPH_ELEMENT_KEYS_H_

#include <cstdint>

#include "kernels/interface/philox.h"
#include "runtime/interface/graph/cursor.h"

namespace mirrorfeed::internal {

// The keys that tell one element's random draws from any other's. A pass's
// keys count up from a hash of the salt, the stage and the pass. Results and
// saved states depend on them.
class ElementKeys {
 public:
  // For a cursor that is being made. See Node::ordinal.
  ElementKeys(const Node& node, const RunContext& context, int ordinal)
      : first_keys_{SaltOf(node, context), static_cast<uint64_t>(ordinal)} {}

  void StartPass() { ++openings_; }

  uint64_t KeyAt(int64_t position) const {
    return first_keys_.Word64(openings_) + position;
  }

  // For ChainedCursor::Track.
  int64_t* openings() { return &openings_; }

 private:
  const PhiloxStream first_keys_;
  int64_t openings_ = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_GRAPH_ELEMENT_KEYS_H_
