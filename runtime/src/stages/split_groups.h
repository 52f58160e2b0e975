// Splits that keep groups of elements together.

#ifndef MIRRORFEED_RUNTIME_STAGES_SPLIT_GROUPS_H_
#define MIRRORFEED_RUNTIME_STAGES_SPLIT_GROUPS_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "mirrorfeed/function.h"
#include "runtime/interface/graph/node.h"
#include "runtime/interface/tables/array_def.h"
#include "runtime/src/stages/split_selection.h"
#include "runtime/src/tables/selection.h"

namespace mirrorfeed::internal {

// The groups of one part.
struct PartOfGroups {
  // The `i`-th of `values`, which are integers or strings.
  bool Contains(DType dtype, const std::byte* values, int64_t i) const;

  std::shared_ptr<const SplitSelection> part;
  // The splits before it, which may have chosen groups by the same numbers.
  uint32_t depth = 0;
};

// A predicate on one integer or string: whether `groups` has it.
Function IsInPart(const PartOfGroups& groups);

using FailuresByPosition = std::map<int64_t, absl::Status>;

// The positions in `input`, which has random access, where it holds of `field`.
// An element whose `field` fails has no known group. It is in every part and in
// `failures`, and must fail again: read anew, it might reach the wrong part.
absl::StatusOr<SelectionPtr> SelectGroups(const Node& input,
                                          const std::string& field,
                                          const PartOfGroups& groups,
                                          FailuresByPosition& failures);

// The windows of the part's trajectories. It is an error if there are none.
absl::StatusOr<SelectionPtr> SelectTrajectories(const ArrayDef& windows,
                                                const SplitSelection& part);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_STAGES_SPLIT_GROUPS_H_
