#ifndef MIRRORFEED_RUNTIME_REWRITES_ADVICE_H_
#define MIRRORFEED_RUNTIME_REWRITES_ADVICE_H_

#include <string>
#include <vector>

#include "runtime/interface/graph/node.h"

namespace mirrorfeed::internal {

// A sentence for each likely mistake in a pipeline that runs.
std::vector<std::string> Advise(const Node& root);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_REWRITES_ADVICE_H_
