#include "runtime/interface/rewrites/optimize.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/rewrites/rewrite.h"

namespace mirrorfeed::internal {
namespace {

constexpr std::string_view kFieldPruning = "field_pruning";
constexpr std::string_view kInjectPrefetch = "inject_prefetch";

struct NamedRewrite {
  std::string_view name;
  Rewrite* apply;
  bool takes_each_node;
};

// In the order in which they run.
constexpr std::array kRewrites = std::to_array<NamedRewrite>({
    {"noop_elimination", EliminateNoop, true},
    {kFieldPruning, PruneFields, false},
    {"map_parallelization", ParallelizeMap, true},
    {"map_vectorization", VectorizeMap, true},
    {"image_fusion", FuseFunctions, true},
    {"map_fusion", FuseMaps, true},
    {kInjectPrefetch, InjectPrefetch, false},
});

// Inner pipelines are built while the feed runs, and are optimised then.
absl::StatusOr<NodePtr> OptimizeInner(const NodePtr& node,
                                      OptimizeOptions options,
                                      std::vector<std::string>& changes) {
  const NodePtr example = node->inner_example();
  if (example == nullptr) return node;
  options.switches[std::string(kInjectPrefetch)] = false;
  MF_ASSIGN_OR_RETURN(
      const Optimized inner,
      Annotate("within " + node->label(), Optimize(example, options)));
  for (const std::string& change : inner.changes)
    changes.push_back(Concat(change, " (within ", node->label(), ")"));
  const auto rewrite = [options = std::move(options)](
                           const NodePtr& built) -> absl::StatusOr<NodePtr> {
    MF_ASSIGN_OR_RETURN(const Optimized optimized, Optimize(built, options));
    return optimized.root;
  };
  return node->With(node->stage()->as_nested()->WithInner(rewrite, inner.root),
                    node->inputs());
}

// `after` has the names of the stages that follow `node`, the nearest last.
absl::Status CheckExpectations(const Node& node,
                               std::vector<std::string>& after) {
  const std::vector<std::string> expected = node.traits().expects;
  const std::vector<std::string> found(after.rbegin(), after.rend());
  if (expected.size() > found.size()) {
    return InvalidArgument(node.label(), ": it names ", expected.size(),
                           " stages, but in the optimised plan ", found.size(),
                           " follow: [", absl::StrJoin(found, ", "), "]");
  }
  if (const auto [wanted, actual] = std::ranges::mismatch(expected, found);
      wanted != expected.end()) {
    return InvalidArgument(node.label(), ": it expects ", *wanted,
                           " at offset ", wanted - expected.begin(),
                           ", but the optimised plan has ", *actual,
                           " there: [", absl::StrJoin(found, ", "), "]");
  }
  after.push_back(node.stage()->name());
  for (const NodePtr& input : node.inputs())
    MF_RETURN_IF_ERROR(CheckExpectations(*input, after));
  after.pop_back();
  return absl::OkStatus();
}

}  // namespace

bool IsOn(const OptimizeOptions& options, std::string_view rewrite) {
  const auto named = options.switches.find(std::string(rewrite));
  return named != options.switches.end() ? named->second : options.by_default;
}

absl::StatusOr<Optimized> Optimize(const NodePtr& root,
                                   const OptimizeOptions& options) {
  MF_RETURN_IF_ERROR(CheckRewriteNames(options));
  OptimizeOptions allowed = options;
  // There, the failure of a field that nobody reads decides what is delivered.
  if (FindNode(*root, [](const Node& node) {
        return node.is(StageKind::kIgnoreErrors);
      }) != nullptr)
    allowed.switches[std::string(kFieldPruning)] = false;
  Optimized plan;
  MF_ASSIGN_OR_RETURN(plan.root, BottomUp(root, [&](const NodePtr& node) {
                        return OptimizeInner(node, allowed, plan.changes);
                      }));
  for (const NamedRewrite& rewrite : kRewrites) {
    if (!IsOn(allowed, rewrite.name)) continue;
    RewriteLog changes(rewrite.name, plan.changes);
    const auto apply = [&](const NodePtr& node) {
      return rewrite.apply(node, changes);
    };
    MF_ASSIGN_OR_RETURN(plan.root, rewrite.takes_each_node
                                       ? BottomUp(plan.root, apply)
                                       : apply(plan.root));
  }
  std::vector<std::string> after;
  MF_RETURN_IF_ERROR(CheckExpectations(*plan.root, after));
  return plan;
}

std::vector<std::string> RewriteNames() {
  std::vector<std::string> names = {std::string(kDeviceOffload)};
  for (const NamedRewrite& rewrite : kRewrites)
    names.emplace_back(rewrite.name);
  return names;
}

absl::Status CheckRewriteNames(const OptimizeOptions& options) {
  const std::vector<std::string> names = RewriteNames();
  for (const auto& [name, on] : options.switches) {
    if (std::ranges::count(names, name) == 0)
      return UnknownName("rewrite", name, names);
  }
  return absl::OkStatus();
}

}  // namespace mirrorfeed::internal
