#include "sharding/src/file_sharding.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/stages/shard.h"

namespace mirrorfeed::internal {
namespace {

bool OpensFiles(const Node& node) {
  const NodePtr example = node.inner_example();
  return example != nullptr && FindNode(*example, [](const Node& inner) {
                                 return inner.traits().streamed_files > 0 ||
                                        OpensFiles(inner);
                               }) != nullptr;
}

// Counts the file names of one pass, ignoring any repeat.
int64_t CountNames(const Node& names) {
  const Node* const repeat = FindNode(
      names, [](const Node& node) { return node.is(StageKind::kRepeat); });
  const int64_t count = names.properties().cardinality;
  if (repeat == nullptr) return count;
  const int64_t once = repeat->inputs()[0]->properties().cardinality;
  return IsCount(count) ? std::min(count, once) : once;
}

// Shuffles of the names go after the shard, so that workers have different
// files whatever their seeds. One stays where its order decides which names
// there are.
absl::StatusOr<NodePtr> WithoutShuffles(const NodePtr& names,
                                        NodePtr& earliest_shuffle) {
  const bool is_shuffle = names->is(StageKind::kShuffle);
  // Random inner pipelines are passed too. All workers run them on the same
  // list, and saved states have their cursors in that order.
  if (!is_shuffle && !names->is(StageKind::kRepeat) &&
      !names->traits().is_per_element && names->inner_example() == nullptr)
    return names;
  if (is_shuffle) earliest_shuffle = names;
  MF_ASSIGN_OR_RETURN(NodePtr input,
                      WithoutShuffles(names->inputs()[0], earliest_shuffle));
  if (is_shuffle) return input;
  return names->With(names->stage(), {std::move(input)});
}

absl::StatusOr<NodePtr> ShardNames(const NodePtr& names, const Worker& worker,
                                   int number) {
  NodePtr shuffle;
  MF_ASSIGN_OR_RETURN(NodePtr shared, WithoutShuffles(names, shuffle));
  MF_RETURN_IF_ERROR(
      Annotate("the names of the files", CheckSharedOrder(*shared, worker)));
  MF_ASSIGN_OR_RETURN(NodePtr own,
                      Node::Make(MakeWorkerShard(worker.count, worker.index),
                                 {std::move(shared)}, number));
  if (shuffle == nullptr) return own;
  return shuffle->With(shuffle->stage(), {std::move(own)});
}

}  // namespace

absl::Status CheckShardableByFile(const Node& root, int64_t workers,
                                  bool is_automatic) {
  const Traits traits = root.traits();
  if (traits.streamed_files > 0 || OpensFiles(root)) {
    const int64_t files = traits.streamed_files > 0
                              ? traits.streamed_files
                              : CountNames(*root.inputs()[0]);
    if (IsCount(files) && files < workers)
      return InvalidArgument(root.label(), " reads ", files,
                             files == 1 ? " file" : " files", ", too few for ",
                             workers, " workers");
    if (files == kUnknownCardinality && is_automatic)
      return InvalidArgument("nobody can tell how many files ", root.label(),
                             " reads");
    return absl::OkStatus();
  }
  if (root.inputs().empty())
    return InvalidArgument(root.label(), " reads no files as streams");
  if (traits.outputs_positions)
    return InvalidArgument(root.label(),
                           " numbers the elements of all files together");
  if (is_automatic && traits.selects_by_position)
    return InvalidArgument(root.label(),
                           " counts the elements of all files together");
  if (is_automatic && root.is(StageKind::kZip))
    return InvalidArgument(
        root.label(), " pairs elements by their positions among all files");
  for (const NodePtr& input : root.inputs())
    MF_RETURN_IF_ERROR(CheckShardableByFile(*input, workers, is_automatic));
  return absl::OkStatus();
}

absl::StatusOr<NodePtr> ShardByFile(const NodePtr& root, const Worker& worker) {
  if (root->traits().streamed_files > 0)
    return root->With(root->source()->ForWorker(worker.count, worker.index),
                      {});
  std::vector<NodePtr> inputs = root->inputs();
  for (NodePtr& input : inputs) {
    MF_ASSIGN_OR_RETURN(input, OpensFiles(*root)
                                   ? ShardNames(input, worker, root->number())
                                   : ShardByFile(input, worker));
  }
  return root->With(root->stage(), std::move(inputs));
}

}  // namespace mirrorfeed::internal
