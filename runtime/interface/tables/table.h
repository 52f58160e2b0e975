// Tables hold elements, or know how to make them. Stages pass references to a
// table's rows, and no byte moves until Write is called.

#ifndef MIRRORFEED_RUNTIME_TABLES_TABLE_H_
#define MIRRORFEED_RUNTIME_TABLES_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "kernels/interface/row_order.h"
#include "runtime/interface/tables/layout.h"
#include "runtime/interface/tables/list_store.h"
#include "runtime/interface/tables/specs.h"

namespace mirrorfeed::internal {

class Block;
class Arena;
class MemoryPool;
struct ReadList;

// Numbered elements of one layout. Immutable, and used by many threads at once.
class Table : public std::enable_shared_from_this<Table> {
 public:
  explicit Table(LayoutPtr layout) : layout_(std::move(layout)) {}
  virtual ~Table() = default;

  const Layout& layout() const { return *layout_; }
  const LayoutPtr& shared_layout() const { return layout_; }

  // Writes the elements at `rows`, one after another, to aligned memory. Their
  // strings and dynamic tensors point into this table or into `arena`.
  virtual absl::Status Write(const RowOrder& rows, Outputs out,
                             Arena& arena) const = 0;

  // Adds the parts of files that Write would read for those fields, so that
  // they can be read ahead. A table that adds none is slow on storage, but
  // right.
  virtual void ListReads(const RowOrder& /*rows*/, const FieldMask& /*fields*/,
                         ReadList& /*list*/) const {}

  // Where the field already lies as Write would lay it out, or null.
  virtual const std::byte* Peek(size_t /*field*/,
                                const RowOrder& /*rows*/) const {
    return nullptr;
  }

  // If each field is one string, and no row fails: all of them, by row and then
  // field. Otherwise empty.
  virtual std::span<const std::string_view> strings() const { return {}; }

  // If the field's lists lie in stores: visits those of `rows`, in order. If it
  // returns false, any visits mean nothing.
  virtual bool VisitLists(size_t /*field*/, const RowOrder& /*rows*/,
                          ListVisitor /*visit*/) const {
    return false;
  }

  // For a batch whose rows are dealt to replicas by their cost: the row after
  // each replica's share. Otherwise empty.
  virtual std::span<const int64_t> share_ends() const { return {}; }

  // Whether Split may be called: whether a part of an element can be had
  // without computing the whole.
  virtual bool can_split() const { return false; }

  // Appends what lies along the first axis of each element at `rows`. The
  // fields must agree on its length.
  virtual void Split(const RowOrder& /*rows*/, Block& /*out*/) const {}

  // Appends the elements at `rows`, such that they keep no other row's bytes
  // alive. It may copy stored bytes, but runs no function.
  virtual absl::Status Compact(const RowOrder& rows, MemoryPool& pool,
                               Block& out) const;

  // Adds the fields that are computed along with `fields`.
  virtual void AddSiblings(FieldMask& /*fields*/) const {}

  // Where the element was read, such as "a.txt, at byte 80"; or empty.
  virtual std::string SourceLocation(int64_t /*row*/) const { return {}; }

  // The table whose row numbers this one's are.
  virtual const Table& origin() const { return *this; }

 private:
  LayoutPtr layout_;
};

using TablePtr = std::shared_ptr<const Table>;

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_TABLES_TABLE_H_
