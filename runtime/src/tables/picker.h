#ifndef MIRRORFEED_RUNTIME_TABLES_PICKER_H_
#define MIRRORFEED_RUNTIME_TABLES_PICKER_H_

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "runtime/interface/tables/block.h"
#include "runtime/interface/tables/table.h"

namespace mirrorfeed::internal {

// Appends rows that are picked in any order from any tables, as few segments:
// one for each run that has a single layout.
class Picker {
 public:
  Picker(Block& out, int64_t expected_rows) : out_(out) {
    rows_.reserve(expected_rows);
  }

  void Pick(const TablePtr& table, std::span<const int64_t> rows) {
    SwitchTo(table);
    rows_.insert(rows_.end(), rows.begin(), rows.end());
    if (tables_.size() > 1) table_of_row_.resize(rows_.size(), current_index_);
  }

  void Pick(const TablePtr& table, int64_t row) {
    SwitchTo(table);
    rows_.push_back(row);
    if (tables_.size() > 1) table_of_row_.push_back(current_index_);
  }

  // Some rows of a table.
  struct Run {
    const TablePtr* table;
    RowOrder rows;
  };
  // Picks `turn` rows of each run, and so on until they end. They have the same
  // length, which is a multiple of `turn`.
  void PickInTurns(std::span<const Run> runs, int64_t turn);

  // Appends what has been picked.
  void Flush();

 private:
  // Most switches are to a table that has been seen, and skip the hash map.
  struct Recent {
    const Table* table = nullptr;
    uint32_t index = 0;
  };

  Recent& RecentOf(const Table* table) {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    return recent_[reinterpret_cast<uintptr_t>(table) * kGoldenRatio >> 56];
  }

  void SwitchTo(const TablePtr& table) {
    const Recent& recent = RecentOf(table.get());
    if (recent.table != table.get()) return LookUp(table);

    current_index_ = recent.index;
  }
  void LookUp(const TablePtr& table);

  Block& out_;
  std::vector<TablePtr> tables_;
  absl::flat_hash_map<const Table*, uint32_t> index_of_table_;
  std::array<Recent, 256> recent_;

  uint32_t current_index_ = 0;
  std::vector<int64_t> rows_;
  std::vector<uint32_t> table_of_row_;  // Empty while there is one table.
};

// Appends the elements of `all` that have these positions.
void AppendAt(const Block& all, std::span<const int64_t> positions, Block& out);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_TABLES_PICKER_H_
