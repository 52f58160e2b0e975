// Tables whose bytes exist: borrowed, mapped, or computed and kept.

#ifndef MIRRORFEED_RUNTIME_TABLES_MEMORY_TABLE_H_
#define MIRRORFEED_RUNTIME_TABLES_MEMORY_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/buffer.h"
#include "runtime/interface/tables/arena.h"
#include "runtime/interface/tables/block.h"
#include "runtime/interface/tables/table.h"

namespace mirrorfeed::internal {

// Whether the memory goes with the last reference to one of its rows, or stays
// anyway, as a source's does.
enum class Lifetime : uint8_t { kPassing, kLasting };

// Each field's elements follow one another from `fields[i]` on, at any
// alignment, for as long as `owner` lives.
TablePtr MakeMemoryTable(LayoutPtr layout, std::vector<const std::byte*> fields,
                         std::shared_ptr<const void> owner, Lifetime lifetime);

// Room for computed elements, and whatever they point into.
struct Storage {
  static absl::StatusOr<std::shared_ptr<Storage>> Allocate(const Layout& layout,
                                                           int64_t count,
                                                           MemoryPool& pool);
  explicit Storage(MemoryPool& pool) : arena(pool) {}

  FieldPointers fields;
  std::vector<Buffer> buffers;
  Arena arena;
  std::vector<std::shared_ptr<const void>> sources;
  // The elements that its own point into, one for each; or empty.
  Block originals;
};

TablePtr MakeMemoryTable(LayoutPtr layout,
                         const std::shared_ptr<Storage>& storage,
                         Lifetime lifetime = Lifetime::kPassing);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_TABLES_MEMORY_TABLE_H_
