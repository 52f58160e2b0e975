#ifndef MIRRORFEED_RUNTIME_REWRITES_OPTIMIZE_H_
#define MIRRORFEED_RUNTIME_REWRITES_OPTIMIZE_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "mirrorfeed/dataset.h"
#include "runtime/interface/graph/node.h"

namespace mirrorfeed::internal {

struct Optimized {
  NodePtr root;
  // A sentence for each change.
  std::vector<std::string> changes;
};

// Also checks what AssertNext stages expect.
absl::StatusOr<Optimized> Optimize(const NodePtr& root,
                                   const OptimizeOptions& options);

// The rewrite that a strategy applies, once it knows each field's path.
inline constexpr std::string_view kDeviceOffload = "device_offload";

// Those that OptimizeOptions can switch.
std::vector<std::string> RewriteNames();
// Refuses a switch that is none of those.
absl::Status CheckRewriteNames(const OptimizeOptions& options);

bool IsOn(const OptimizeOptions& options, std::string_view rewrite);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_REWRITES_OPTIMIZE_H_
