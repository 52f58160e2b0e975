#include "mirrorfeed/indexes.h"

#include <algorithm>
#include <iterator>
#include <thread>

#include "base/interface/errors.h"
#include "io/interface/for_each_file.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/node.h"
#include "runtime/interface/stages/inner_pipeline.h"

namespace mirrorfeed {
namespace internal {
namespace {

using IndexBuilders = std::vector<SourceStage::IndexBuilder>;

absl::StatusOr<NodePtr> WithoutRepeats(const NodePtr& last) {
  return BottomUp(last, [](const NodePtr& node) {
    return node->is(StageKind::kRepeat) ? node->inputs()[0] : node;
  });
}

SourceStage::IndexBuilder IndexBuilderOf(const Node& node) {
  return node.source() != nullptr ? node.source()->index_builder() : nullptr;
}

bool HasIndexes(const Node& last) {
  return FindNodeOrInner(last, [](const Node& node) {
           return IndexBuilderOf(node) != nullptr;
         }) != nullptr;
}

absl::Status ListBuilders(const Node& last, IndexBuilders& builders);

absl::Status ListInnerBuilders(const Node& node, IndexBuilders& builders) {
  MF_ASSIGN_OR_RETURN(const NodePtr outer, WithoutRepeats(node.inputs()[0]));
  if (outer->properties().may_be_endless)
    return InvalidArgument("its input may never end, so its files are unknown");
  return ForEachInner(node.stage()->as_nested()->inner_pipeline(), *outer,
                      [&](const NodePtr& inner) -> absl::StatusOr<bool> {
                        MF_RETURN_IF_ERROR(ListBuilders(*inner, builders));
                        return true;
                      });
}

absl::Status ListBuilders(const Node& last, IndexBuilders& builders) {
  absl::Status status;
  ForEachNode(last, [&](const Node& node) {
    if (SourceStage::IndexBuilder builder = IndexBuilderOf(node))
      builders.push_back(std::move(builder));
    const NodePtr example = node.inner_example();
    if (status.ok() && example != nullptr && HasIndexes(*example))
      status = Annotate(node.label(), ListInnerBuilders(node, builders));
  });
  return status;
}

void Add(const IndexSummary& part, IndexSummary& sum) {
  sum.files += part.files;
  sum.records += part.records;
  sum.compressed_files += part.compressed_files;
  std::ranges::copy(part.damaged_files, std::back_inserter(sum.damaged_files));
  sum.folders.insert(part.folders.begin(), part.folders.end());
}

}  // namespace
}  // namespace internal

absl::StatusOr<IndexSummary> BuildIndexes(const Dataset& data) {
  MF_RETURN_IF_ERROR(data.status());
  internal::IndexBuilders builders;
  MF_RETURN_IF_ERROR(internal::ListBuilders(**data.node(), builders));
  std::vector<IndexSummary> parts(builders.size());
  // An interleave has a builder for each file.
  const int threads =
      std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 4, 16);
  MF_RETURN_IF_ERROR(
      internal::ForEachFile(std::ssize(builders), threads, [&](int64_t i) {
        MF_ASSIGN_OR_RETURN(parts[i], builders[i]());
        return absl::OkStatus();
      }));
  IndexSummary sum;
  for (const IndexSummary& part : parts) internal::Add(part, sum);
  if (sum.files > 0) return sum;
  return internal::InvalidArgument(
      sum.compressed_files > 0
          ? "its files are compressed, so they can have no index"
          : "it reads no files of records, and nothing else needs an index");
}

}  // namespace mirrorfeed
