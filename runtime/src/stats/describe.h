#ifndef MIRRORFEED_RUNTIME_STATS_DESCRIBE_H_
#define MIRRORFEED_RUNTIME_STATS_DESCRIBE_H_

#include <string>

#include "mirrorfeed/dataset.h"
#include "mirrorfeed/stats.h"

namespace mirrorfeed::internal {

// FieldStats::normalize, from the rest of `stats`, which are those of `rows`.
std::string NormalizeStageText(const FieldStats& stats, const Dataset& rows);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_STATS_DESCRIBE_H_
