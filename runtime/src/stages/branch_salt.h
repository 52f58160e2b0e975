#ifndef MIRRORFEED_RUNTIME_STAGES_BRANCH_SALT_H_
#define MIRRORFEED_RUNTIME_STAGES_BRANCH_SALT_H_

#include <cstddef>
#include <cstdint>

#include "kernels/interface/philox.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/node.h"

namespace mirrorfeed::internal {

// Each branch numbers its stages from 1, so equal branches would draw alike.
// The cursors made while this lives draw apart from those of other inputs.
class BranchSalt {
 public:
  BranchSalt(const Node& join, size_t input, RunContext& context)
      : context_(context), outer_(context.salt) {
    if (input > 0)
      context.salt = PhiloxStream{outer_, JoinsUpTo(join)}.Word64(input);
  }
  BranchSalt(const BranchSalt&) = delete;
  BranchSalt& operator=(const BranchSalt&) = delete;
  ~BranchSalt() { context_.salt = outer_; }

 private:
  // A first input keeps the salt, so this tells the joins within it from this.
  static uint64_t JoinsUpTo(const Node& node) {
    if (node.inputs().empty()) return 0;
    const bool joins = node.inputs().size() > 1 && !node.is(StageKind::kZip);
    return JoinsUpTo(*node.inputs()[0]) + (joins ? 1 : 0);
  }

  RunContext& context_;
  const uint64_t outer_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_STAGES_BRANCH_SALT_H_
