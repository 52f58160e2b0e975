#ifndef MIRRORFEED_STRATEGY_PATHS_REPLICA_FUNCTIONS_H_
#define MIRRORFEED_STRATEGY_PATHS_REPLICA_FUNCTIONS_H_

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "mirrorfeed/element.h"
#include "runtime/interface/functions/bound_map.h"
#include "runtime/interface/functions/function_def.h"

namespace mirrorfeed::internal {

// The functions that each replica's share of one field goes through, in order.
class ReplicaFunctions {
 public:
  void Add(std::shared_ptr<const FunctionDef> function) {
    functions_.push_back(std::move(function));
  }
  bool empty() const { return functions_.empty(); }
  size_t size() const { return functions_.size(); }

  absl::StatusOr<MapChain> Bind(const FieldSpec& share) const;
  absl::StatusOr<FieldSpec> ResultFor(const FieldSpec& share) const;

 private:
  std::vector<std::shared_ptr<const FunctionDef>> functions_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_PATHS_REPLICA_FUNCTIONS_H_
