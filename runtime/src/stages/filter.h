#ifndef MIRRORFEED_RUNTIME_STAGES_FILTER_H_
#define MIRRORFEED_RUNTIME_STAGES_FILTER_H_

#include <optional>
#include <string>

#include "mirrorfeed/function.h"
#include "runtime/interface/graph/node.h"

namespace mirrorfeed::internal {

StagePtr MakeFilterStage(const Function& predicate,
                         std::optional<std::string> field);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_STAGES_FILTER_H_
