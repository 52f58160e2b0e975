// Tables hold elements, or know how to make them. Stages pass references to a
// table's rows, and no byte moves until Write is called.

#ifndef MIRRORFEED_RUNTIME_SRC_TABLES_TABLE_H_
#define MIRRORFEED_RUNTIME_SRC_TABLES_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "kernels/src/row_order.h"
#include "runtime/src/tables/layout.h"

namespace mirrorfeed::internal {

class Block;
class StringArena;

// Numbered elements of one layout, whose shapes are all known. Immutable, and
// used by many threads at once.
class Table {
 public:
  explicit Table(LayoutPtr layout) : layout_(std::move(layout)) {}
  virtual ~Table() = default;

  const Layout& layout() const { return *layout_; }
  const LayoutPtr& shared_layout() const { return layout_; }

  // Writes the elements at `rows`, one after another, to aligned memory. Their
  // strings point into this table or into `strings`.
  virtual absl::Status Write(const RowOrder& rows, Outputs out,
                             StringArena& strings) const = 0;

  // Where the field already lies as Write would lay it out, or null.
  virtual const std::byte* Peek(size_t /*field*/,
                                const RowOrder& /*rows*/) const {
    return nullptr;
  }

  // Whether Split may be called: whether a part of an element can be had
  // without computing the whole.
  virtual bool can_split() const { return false; }

  // Appends what lies along the first axis of each element at `rows`. The
  // fields must agree on its length.
  virtual void Split(const RowOrder& /*rows*/, Block& /*out*/) const {}

  // The table whose row numbers this one's are.
  virtual const Table& origin() const { return *this; }

 private:
  LayoutPtr layout_;
};

using TablePtr = std::shared_ptr<const Table>;

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_TABLES_TABLE_H_
