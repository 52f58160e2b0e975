#include <algorithm>
#include <array>
#include <utility>

#include "base/src/errors.h"
#include "runtime/src/rewrites/rewrite.h"

namespace mirrorfeed {
namespace internal {
namespace {

// In the order in which they run.
auto AllRewrites() {
  return std::array{NoopElimination(), MapParallelization()};
}

absl::StatusOr<NodePtr> ApplyBottomUp(const Rewrite& rewrite, NodePtr node,
                                      std::vector<std::string>& changes) {
  std::vector<NodePtr> inputs = node->inputs();
  for (NodePtr& input : inputs) {
    MF_ASSIGN_OR_RETURN(input, ApplyBottomUp(rewrite, input, changes));
  }
  if (inputs != node->inputs()) {
    MF_ASSIGN_OR_RETURN(
        node, Node::Make(node->stage(), std::move(inputs), node->number()));
  }
  MF_ASSIGN_OR_RETURN(NodePtr replacement, rewrite.apply(node));
  if (replacement != node) {
    changes.push_back(
        Concat(rewrite.name, ": ", node->label(), " ", rewrite.reason));
  }
  return replacement;
}

}  // namespace

absl::StatusOr<Optimized> Optimize(NodePtr root,
                                   const OptimizeOptions& options) {
  MF_RETURN_IF_ERROR(options.Validate());
  Optimized plan = {.root = std::move(root)};
  for (const Rewrite& rewrite : AllRewrites()) {
    const auto named = options.switches.find(std::string(rewrite.name));
    if (named != options.switches.end() ? named->second : options.by_default) {
      MF_ASSIGN_OR_RETURN(plan.root,
                          ApplyBottomUp(rewrite, plan.root, plan.changes));
    }
  }
  return plan;
}

}  // namespace internal

absl::Status OptimizeOptions::Validate() const {
  std::vector<std::string> names;
  for (const internal::Rewrite& rewrite : internal::AllRewrites()) {
    names.emplace_back(rewrite.name);
  }
  for (const auto& [name, on] : switches) {
    if (std::ranges::count(names, name) == 0) {
      return internal::UnknownName("rewrite", name, names);
    }
  }
  return absl::OkStatus();
}

}  // namespace mirrorfeed
