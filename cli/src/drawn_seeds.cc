#include "cli/src/drawn_seeds.h"

#include <algorithm>
#include <iterator>

namespace mirrorfeed::cli {

std::vector<std::pair<std::string, int64_t>> DrawnSeeds(
    const std::vector<Plan::Stage>& stages) {
  std::vector<std::pair<std::string, int64_t>> seeds;
  for (const Plan::Stage& stage : stages) {
    for (const auto& branch : stage.branches)
      std::ranges::copy(DrawnSeeds(branch), std::back_inserter(seeds));
    if (stage.drawn_seed) seeds.emplace_back(stage.name, *stage.drawn_seed);
  }
  return seeds;
}

}  // namespace mirrorfeed::cli
