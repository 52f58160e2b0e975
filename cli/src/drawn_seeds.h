// The seeds that repeat a run.

#ifndef MIRRORFEED_CLI_DRAWN_SEEDS_H_
#define MIRRORFEED_CLI_DRAWN_SEEDS_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "mirrorfeed/plan.h"

namespace mirrorfeed::cli {

// Each stage that drew its seed, by name, in branches too.
std::vector<std::pair<std::string, int64_t>> DrawnSeeds(
    const std::vector<Plan::Stage>& stages);

}  // namespace mirrorfeed::cli

#endif  // MIRRORFEED_CLI_DRAWN_SEEDS_H_
