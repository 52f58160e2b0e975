#ifndef MIRRORFEED_RUNTIME_TABLES_LIST_STORE_H_
#define MIRRORFEED_RUNTIME_TABLES_LIST_STORE_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "kernels/interface/row_order.h"

namespace mirrorfeed::internal {

class MemoryPool;
struct ReadList;

// `count` items of one list, from `first` on.
struct ListSlice {
  int64_t list = 0;
  int64_t first = 0;
  int64_t count = 0;
};

// Numbered lists, such as documents of tokens, whose lengths are indexed and of
// which any part can be read alone. Immutable, and used by many threads.
class ListStore {
 public:
  virtual ~ListStore() = default;

  // It reads no item. Each worker asks it for every other worker's lists too,
  // so it should take a nanosecond or two for each.
  virtual void GetLengths(const RowOrder& lists, int64_t* lengths) const = 0;

  // Writes the slices one after another, in the field's dtype. Errors name the
  // file.
  virtual absl::Status Copy(std::span<const ListSlice> slices, std::byte* out,
                            MemoryPool& pool) const = 0;

  // As Table::ListReads.
  virtual void ListReads(std::span<const ListSlice> slices,
                         ReadList& list) const = 0;
};

using ListVisitor =
    absl::FunctionRef<void(const ListStore& store, const RowOrder& lists)>;

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_TABLES_LIST_STORE_H_
