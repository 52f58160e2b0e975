// Some of the positions 0, 1, 2, …, and the elements of a block that have them.

#ifndef MIRRORFEED_RUNTIME_TABLES_SELECTION_H_
#define MIRRORFEED_RUNTIME_TABLES_SELECTION_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/interface/tables/block.h"

namespace mirrorfeed::internal {

// Immutable.
class Selection {
 public:
  virtual ~Selection() = default;

  // How many of its positions are less than `position`.
  virtual int64_t CountBefore(int64_t position) const = 0;
  // The one that has `index` others before it, or kUnbounded if there is none.
  virtual int64_t At(int64_t index) const = 0;
};

using SelectionPtr = std::shared_ptr<const Selection>;

// Runs of neighbouring positions.
class SelectedRuns final : public Selection {
 public:
  // They come after all that it has.
  void Append(int64_t first, int64_t count);

  int64_t CountBefore(int64_t position) const override;
  int64_t At(int64_t index) const override;

 private:
  struct Run {
    int64_t first;
    int64_t count;
    int64_t before;
  };

  std::vector<Run> runs_;
  int64_t size_ = 0;
};

// Up to this many selected elements of a segment are listed as rows of its own
// table. More get a table that finds each when it is needed.
inline constexpr int64_t kMaxListedRows = int64_t{1} << 22;

// The selected elements of `block`, whose first has the position `first`.
Block SelectFrom(const Block& block, int64_t first,
                 const SelectionPtr& selection);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_TABLES_SELECTION_H_
