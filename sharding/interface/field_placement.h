#ifndef MIRRORFEED_SHARDING_FIELD_PLACEMENT_H_
#define MIRRORFEED_SHARDING_FIELD_PLACEMENT_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mirrorfeed/placement.h"
#include "runtime/interface/graph/node.h"

namespace mirrorfeed::internal {

struct FieldSharding {
  OpSharding sharding;
  // The name under which it was given, if it was.
  std::string source;
};

// A sharding for each field of `root`; see FeedOptions::shardings. They are not
// yet checked against shapes.
absl::StatusOr<std::vector<FieldSharding>> PlaceFields(
    const Node& root, const std::map<std::string, std::string>& given,
    int64_t cores, std::vector<std::string>& warnings);

// `sharding`, for a tensor that is made from the one that it was written for:
// it cuts the axes that both have.
OpSharding FitToRank(const OpSharding& sharding, size_t rank);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_SHARDING_FIELD_PLACEMENT_H_
