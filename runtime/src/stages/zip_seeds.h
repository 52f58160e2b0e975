#ifndef MIRRORFEED_RUNTIME_SRC_STAGES_ZIP_SEEDS_H_
#define MIRRORFEED_RUNTIME_SRC_STAGES_ZIP_SEEDS_H_

#include <vector>

#include "mirrorfeed/dataset.h"

namespace mirrorfeed::internal {

// The branches of a zip, such that no two get the same draws from a function
// that was given no seed. Branches that take different fields of one map's
// result, such as an image and its mask, still do. Where that cannot be told, a
// branch is an error.
std::vector<Dataset> ReseedBranches(std::vector<Dataset> branches);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_STAGES_ZIP_SEEDS_H_
