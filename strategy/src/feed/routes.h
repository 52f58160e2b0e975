// The way that each field takes to its replica.

#ifndef MIRRORFEED_STRATEGY_SRC_FEED_ROUTES_H_
#define MIRRORFEED_STRATEGY_SRC_FEED_ROUTES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mirrorfeed/feed.h"
#include "runtime/src/graph/node.h"
#include "strategy/src/mirror.h"

namespace mirrorfeed::internal {

// The parts of a slot.
enum class Region : uint8_t {
  kHost,      // Filled in ordinary memory, and left there.
  kStaged,    // Filled in pinned memory, and copied to the device.
  kGathered,  // Written on the device, from a resident source.
};

struct Route {
  Region region = Region::kHost;
  bool to_device = false;
  bool to_host = false;
  // Its rows differ in size, and arrive as their values and their offsets.
  bool is_flat = false;
  // For kGathered. It belongs to the node.
  const Recipe* recipe = nullptr;
  std::string reason;
};

// One for each field of `steps`.
absl::StatusOr<std::vector<Route>> ChooseRoutes(const Properties& steps,
                                                const FeedOptions& options,
                                                const Mirror& mirror);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_SRC_FEED_ROUTES_H_
