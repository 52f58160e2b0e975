#ifndef MIRRORFEED_RUNTIME_SRC_STAGES_BLEND_TREE_H_
#define MIRRORFEED_RUNTIME_SRC_STAGES_BLEND_TREE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace mirrorfeed::internal {

// The turns that a blend's inputs take while its weights stay the same. Saved
// states rely on this order, so it must not change.
//
// The inputs are the leaves of a Huffman tree. Of a node's first n elements,
// its left child gets its share of n, rounded. So any element is found in one
// walk from the root, and each level adds half an element to a leaf's error,
// scaled by the leaf's part of that level. In a Huffman tree those parts fall
// at least as the inverses of the Fibonacci numbers, so the error is under 1.7.
class BlendTree {
 public:
  // `owed` is how far each input is behind its share at the start, which the
  // first turns make up for. The weights are finite, and none is negative.
  BlendTree(std::span<const double> weights, std::vector<double> owed);

  // Whether all weights are 0. Then it has no element.
  bool empty() const { return nodes_.empty(); }

  struct Turn {
    size_t input;
    int64_t index;  // Among that input's elements.
  };
  Turn At(int64_t element) const;

  // By input: how many of the first `elements` are its own.
  std::vector<int64_t> Counts(int64_t elements) const;
  // By input: how far behind its share it is after those.
  std::vector<double> Owed(int64_t elements) const;

 private:
  struct TreeNode {
    bool is_leaf() const { return left < 0; }
    // How many of its first `elements` go to the left child.
    int64_t LeftCount(int64_t elements) const;

    uint64_t weight = 0;
    double owed = 0;
    size_t input = 0;
    int left = -1;
    int right = -1;
    // The left child's share, and the shift before rounding down, in units of
    // 2^-62.
    __int128_t share = 0;
    __int128_t shift = 0;
  };

  void BuildTree();

  std::vector<double> owed_;
  // Children come before their parents, and the root is last.
  std::vector<TreeNode> nodes_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_STAGES_BLEND_TREE_H_
