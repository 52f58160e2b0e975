#ifndef MIRRORFEED_RUNTIME_STAGES_BUCKET_CURSOR_H_
#define MIRRORFEED_RUNTIME_STAGES_BUCKET_CURSOR_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "mirrorfeed/dataset.h"
#include "runtime/interface/graph/cursor.h"

namespace mirrorfeed::internal {

struct Bucketing {
  std::string field;
  std::vector<int64_t> boundaries;
  std::vector<int64_t> batch_sizes;
  PaddedBatchOptions options;
};

// `bucketing` outlives it.
std::unique_ptr<Cursor> MakeBucketCursor(const Node& node, RunContext& context,
                                         const Bucketing& bucketing);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_STAGES_BUCKET_CURSOR_H_
