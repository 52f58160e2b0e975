#include "runtime/interface/rewrites/advice.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <string>
#include <vector>

#include "base/interface/errors.h"
#include "runtime/interface/stages/map.h"

namespace mirrorfeed::internal {
namespace {

template <typename Test>
const Node* FindBefore(const Node& node, Test test) {
  return FindNode(node, [&](const Node& earlier) {
    return &earlier != &node && test(earlier);
  });
}

bool DiffersEachPass(const Node& node) {
  return node.properties().remembers_passes &&
         std::ranges::none_of(node.inputs(), [](const NodePtr& input) {
           return input->properties().remembers_passes;
         });
}

// Empty if there is nothing to say.
std::string AdviceOn(const Node& node) {
  if (node.inputs().empty()) return "";
  if (node.properties().cardinality == 0 && !node.properties().worker &&
      node.inputs()[0]->properties().cardinality > 0) {
    return Concat("leaves none of its ",
                  node.inputs()[0]->properties().cardinality, " elements");
  }
  const Traits traits = node.traits();
  const Properties& input = node.inputs()[0]->properties();
  const auto shuffles = [](const Node& earlier) {
    return earlier.traits().shuffle_window > 0;
  };
  if (traits.shuffle_window > 0 && FindBefore(node, shuffles) == nullptr) {
    if (input.is_batch)
      return "comes after a batch, so it never mixes rows between batches; "
             "shuffle first";
    constexpr int64_t kSmallestShare = 100;
    if (input.random_access &&
        traits.shuffle_window < input.cardinality / kSmallestShare) {
      return Concat("mixes only near neighbours among ", input.cardinality,
                    " elements; global_shuffle mixes all, and needs no buffer");
    }
  }
  if (node.is(StageKind::kCache) && input.cardinality == kInfinite)
    return "never reaches the end of its input, so it only grows; cache before "
           "the repeat";
  if (const Node* random = node.is(StageKind::kCache) && input.remembers_passes
                               ? FindBefore(node, DiffersEachPass)
                               : nullptr) {
    return Concat("freezes the first pass of ", random->label(),
                  ", so every epoch is the same; cache before that");
  }
  if (const Node* shuffle = traits.selects_by_position &&
                                    IsCount(input.cardinality) &&
                                    input.remembers_passes
                                ? FindBefore(node, shuffles)
                                : nullptr) {
    return Concat("has other elements in each epoch, because of ",
                  shuffle->label(),
                  "; to set data aside, use `split` before the shuffle");
  }
  const auto is_random_map = [](const Node& earlier) {
    const std::vector<MapStep>* const steps = earlier.stage()->map_steps();
    return steps != nullptr && steps->front().function->seed;
  };
  if (const Node* random = traits.draws_with_replacement
                               ? FindBefore(node, is_random_map)
                               : nullptr) {
    return Concat("gives all repeats of a row the same result of ",
                  random->label(), "; put that after it");
  }
  for (const NodePtr& each : node.inputs()) {
    const int64_t own = each->properties().cardinality;
    if (const int64_t pairs = node.properties().cardinality;
        node.is(StageKind::kZip) && IsCount(pairs) && own > pairs) {
      return Concat("ends after ", pairs, " elements, but ", each->label(),
                    " has ", own, "; if that is meant, `take` ", pairs,
                    " of them");
    }
  }
  if (traits.selects_by_position && input.worker)
    return "counts each worker's elements apart, so that together they have "
           "others than one worker would; DATA counts them as one";
  if (node.is(StageKind::kZip) && node.properties().worker)
    return "pairs each worker's own elements, which is right only if its "
           "inputs' files correspond; otherwise use DATA";
  return "";
}

}  // namespace

std::vector<std::string> Advise(const Node& root) {
  std::vector<std::string> sentences;
  for (const NodePtr& input : root.inputs())
    std::ranges::copy(Advise(*input), std::back_inserter(sentences));
  if (const NodePtr example = root.inner_example())
    std::ranges::copy(Advise(*example), std::back_inserter(sentences));
  if (const std::string advice = AdviceOn(root); !advice.empty())
    sentences.push_back(root.label() + " " + advice);
  return sentences;
}

}  // namespace mirrorfeed::internal
