#include "runtime/src/stages/blend_tree.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <queue>
#include <utility>

namespace mirrorfeed::internal {
namespace {

constexpr int kFractionBits = 62;
// The largest weight becomes this, so that the sum of all fits 63 bits.
constexpr double kLargestWeight = 0x1p46;

}  // namespace

BlendTree::BlendTree(std::span<const double> weights, std::vector<double> owed)
    : owed_(std::move(owed)) {
  const double largest = std::ranges::max(weights);
  for (size_t input = 0; input < weights.size(); ++input) {
    if (weights[input] == 0) continue;
    const double weight = std::round(weights[input] / largest * kLargestWeight);
    nodes_.push_back({std::max<uint64_t>(static_cast<uint64_t>(weight), 1),
                      owed_[input], input});
  }
  BuildTree();
}

void BlendTree::BuildTree() {
  using Entry = std::pair<uint64_t, int>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> roots;
  for (int i = 0; i < std::ssize(nodes_); ++i)
    roots.emplace(nodes_[i].weight, i);
  while (roots.size() > 1) {
    const int lighter = roots.top().second;
    roots.pop();
    const int heavier = roots.top().second;
    roots.pop();
    // Of equal weights, the earlier input has the first turn.
    const auto [left, right] = std::minmax(lighter, heavier);
    TreeNode parent = {.weight = nodes_[left].weight + nodes_[right].weight,
                       .owed = nodes_[left].owed + nodes_[right].owed,
                       .left = left,
                       .right = right};
    parent.share =
        (__int128_t{nodes_[left].weight} << kFractionBits) / parent.weight;
    const double share = static_cast<double>(nodes_[left].weight) /
                         static_cast<double>(parent.weight);
    parent.shift = static_cast<__int128_t>(std::ldexp(
        0.5 + (nodes_[left].owed - share * parent.owed), kFractionBits));
    roots.emplace(parent.weight, std::ssize(nodes_));
    nodes_.push_back(parent);
  }
}

int64_t BlendTree::TreeNode::LeftCount(int64_t elements) const {
  return static_cast<int64_t>(std::clamp<__int128_t>(
      (elements * share + shift) >> kFractionBits, 0, elements));
}

BlendTree::Turn BlendTree::At(int64_t element) const {
  const TreeNode* node = &nodes_.back();
  while (!node->is_leaf()) {
    const int64_t left = node->LeftCount(element);
    const bool goes_left = node->LeftCount(element + 1) > left;
    element = goes_left ? left : element - left;
    node = &nodes_[goes_left ? node->left : node->right];
  }
  return {node->input, element};
}

std::vector<int64_t> BlendTree::Counts(int64_t elements) const {
  std::vector<int64_t> counts(owed_.size());
  std::vector<int64_t> by_node(nodes_.size(), elements);
  for (size_t i = nodes_.size(); i-- > 0;) {
    const TreeNode& node = nodes_[i];
    if (node.is_leaf()) {
      counts[node.input] = by_node[i];
    } else {
      by_node[node.left] = node.LeftCount(by_node[i]);
      by_node[node.right] = by_node[i] - by_node[node.left];
    }
  }
  return counts;
}

std::vector<double> BlendTree::Owed(int64_t elements) const {
  const std::vector<int64_t> counts = Counts(elements);
  std::vector<double> owed = owed_;
  for (const TreeNode& node : nodes_) {
    if (!node.is_leaf()) break;
    const uint64_t total = nodes_.back().weight;
    owed[node.input] +=
        static_cast<double>(__int128_t{elements} * node.weight -
                            __int128_t{counts[node.input]} * total) /
        static_cast<double>(total);
  }
  return owed;
}

}  // namespace mirrorfeed::internal
