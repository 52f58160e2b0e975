// Keeping count of what IgnoreErrors and Pack leave out.

#ifndef MIRRORFEED_RUNTIME_GRAPH_SKIPPED_H_
#define MIRRORFEED_RUNTIME_GRAPH_SKIPPED_H_

#include <cstddef>

#include "absl/status/status.h"
#include "mirrorfeed/dataset.h"

namespace mirrorfeed::internal {

// An endless feed may skip without end.
inline constexpr size_t kMaxSkippedErrors = 100;

inline void AddSkipped(const Skipped& more, Skipped& total) {
  total.count += more.count;
  total.tokens += more.tokens;
  total.documents += more.documents;
  for (const absl::Status& error : more.errors) {
    if (total.errors.size() < kMaxSkippedErrors) total.errors.push_back(error);
  }
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_GRAPH_SKIPPED_H_
