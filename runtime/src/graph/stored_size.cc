#include "runtime/interface/graph/stored_size.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>

#include "base/interface/arithmetic.h"

namespace mirrorfeed::internal {

namespace {

int64_t CountOf(const Node& node) {
  return std::max<int64_t>(node.properties().cardinality, 1);
}

// Those that one pass over its elements spans.
int64_t BytesSpannedBy(const Node& node) {
  const Traits traits = node.traits();
  int64_t bytes = 0;
  for (const NodePtr& input : node.inputs())
    bytes = SaturatingAdd(bytes, BytesSpannedBy(*input));
  // These leave no gaps between the elements that they give.
  if (node.is(StageKind::kRepeat) ||
      (traits.selects_by_position && !traits.shards))
    return SaturatingMultiply(bytes / CountOf(*node.inputs()[0]),
                              CountOf(node));
  const int64_t own = traits.storage ? traits.storage->row_bytes : 0;
  return SaturatingAdd(bytes, SaturatingMultiply(own, CountOf(node)));
}

// For elements that lie beside chunked ones, and can be cut anywhere.
std::vector<int64_t> EvenEndsOf(const Node& node) {
  constexpr int64_t kRunBytes = int64_t{1} << 20;
  constexpr int64_t kMaxRuns = int64_t{1} << 20;
  const int64_t count = CountOf(node);
  const int64_t rows =
      std::max(CeilDivide(kRunBytes, StorageOf(node).row_bytes),
               CeilDivide(count, kMaxRuns));
  std::vector<int64_t> ends;
  for (int64_t end = rows; end < count; end = SaturatingAdd(end, rows))
    ends.push_back(end);
  ends.push_back(count);
  return ends;
}

// They may repeat, and pass the end. `inputs` has those of each input.
std::vector<int64_t> MovedEnds(const Node& node,
                               std::vector<std::vector<int64_t>> inputs) {
  if (node.is(StageKind::kZip)) {
    // The largest chunks cost the most to decode twice.
    return std::ranges::min(inputs, {}, [](const std::vector<int64_t>& ends) {
      return ends.empty() ? 0 : -ends.back() / std::ssize(ends);
    });
  }
  const int64_t pass = CountOf(*node.inputs()[0]);
  std::vector<int64_t> ends;
  if (node.is(StageKind::kRepeat)) {
    for (int64_t start = 0; start < CountOf(node); start += pass) {
      for (const int64_t end : inputs[0]) ends.push_back(start + end);
    }
    return ends;
  }
  for (size_t input = 0; input < inputs.size(); ++input) {
    if (inputs[input].empty())
      inputs[input] = EvenEndsOf(*node.inputs()[input]);
    for (const int64_t end : inputs[input]) {
      const std::optional<int64_t> moved =
          node.stage()->CountBefore(node, input, end);
      if (!moved && CountOf(node) != pass) return {};
      ends.push_back(moved.value_or(end));
    }
  }
  return ends;
}

}  // namespace

StorageTraits StorageOf(const Node& last) {
  StorageTraits all = {
      .row_bytes = std::max<int64_t>(BytesSpannedBy(last) / CountOf(last), 1)};
  ForEachNode(last, [&](const Node& node) {
    const std::optional<StorageTraits> own = node.traits().storage;
    if (!own) return;
    all.file_bytes += own->file_bytes;
    all.is_remote |= own->is_remote;
    all.reads_whole_files |= own->reads_whole_files;
    if (own->chunk_ends != nullptr) all.chunk_ends = own->chunk_ends;
  });
  return all;
}

std::vector<int64_t> ChunkEndsOf(const Node& node) {
  const Traits traits = node.traits();
  if (traits.storage && traits.storage->chunk_ends != nullptr)
    return *traits.storage->chunk_ends;
  std::vector<std::vector<int64_t>> inputs;
  for (const NodePtr& input : node.inputs())
    inputs.push_back(ChunkEndsOf(*input));
  if (traits.shuffling ||
      std::ranges::all_of(inputs, &std::vector<int64_t>::empty))
    return {};
  std::vector<int64_t> ends = MovedEnds(node, std::move(inputs));
  if (ends.empty()) return ends;
  const int64_t count = node.properties().cardinality;
  std::erase_if(ends,
                [count](int64_t end) { return end <= 0 || end >= count; });
  ends.erase(std::ranges::unique(ends).begin(), ends.end());
  if (count > 0) ends.push_back(count);
  return ends;
}

}  // namespace mirrorfeed::internal
