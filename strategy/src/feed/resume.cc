#include "strategy/src/feed/resume.h"

#include <utility>

#include "base/interface/errors.h"
#include "base/interface/stop_scope.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/saved_graph.h"
#include "strategy/src/feed/feed_position.h"

namespace mirrorfeed::internal {
namespace {

absl::StatusOr<Resumed> Convert(const SavedGraph& graph, PhysicalPlan& plan,
                                const Position& position) {
  plan.identity =
      std::make_shared<const FeedIdentity>(IdentityOf(*graph.root(), plan));
  const absl::StatusOr<Checkpoint> saved = CheckpointFor(position, plan);
  if (graph.has_fixed_size() && absl::IsInvalidArgument(saved.status())) {
    return InvalidArgument(
        saved.status().message(),
        "; only the last batch stage may change its size, with no shuffle, "
        "cache or shard after it, and with several workers only under DATA");
  }
  MF_RETURN_IF_ERROR(saved.status());
  // The change must begin at the same element on all workers, however far each
  // had read ahead when it saved.
  RunContext context = plan.MakeRunContext();
  context.reads_on_demand = true;
  context.stop = StopScope::Current();
  MF_ASSIGN_OR_RETURN(
      const auto sequencer,
      Sequencer::Create(plan.steps, plan.options.steps_per_epoch,
                        std::move(context)));
  MF_RETURN_IF_ERROR(sequencer->CheckReachable(*saved));
  MF_RETURN_IF_ERROR(sequencer->Seek(*saved));
  Checkpoint start = sequencer->Here();
  start.open_sources = saved->open_sources;
  MF_ASSIGN_OR_RETURN(NodePtr root, graph.Successor([&](const Stage& stage) {
    return sequencer->GivenBy(stage);
  }));
  return Resumed{Dataset(std::move(root)), std::move(start)};
}

}  // namespace

absl::StatusOr<Resumed> Resume(
    const Dataset& data, const FeedOptions& options,
    const std::shared_ptr<const StrategyState>& strategy,
    PhysicalPlan::Input input) {
  if (!options.start || !data.status().ok()) return Resumed{data};
  const Position& position = *options.start;
  // Otherwise a worker makes several steps of each batch.
  const bool may_resize = strategy->data_worker().count == 1 ||
                          PolicyOf(position) == AutoShardPolicy::kData ||
                          input == PhysicalPlan::Input::kOfThisWorker;
  const FeedIdentity& saved =
      *PartFor(position, strategy->data_worker().index).identity;
  MF_ASSIGN_OR_RETURN(
      const SavedGraph graph,
      Annotate("the state is of another feed",
               SavedGraph::Find(*data.node(), saved.fingerprint.Stages(),
                                may_resize)));
  if (!graph.is_changed() && !graph.has_fixed_size())
    return Resumed{Dataset(graph.root())};
  MF_ASSIGN_OR_RETURN(PhysicalPlan plan,
                      PhysicalPlan::BuildSteps(Dataset(graph.root()), options,
                                               strategy, input));
  return CatchExceptions([&] { return Convert(graph, plan, position); });
}

}  // namespace mirrorfeed::internal
