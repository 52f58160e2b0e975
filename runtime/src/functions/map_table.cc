#include "runtime/src/functions/map_table.h"

#include <algorithm>
#include <utility>

#include "base/src/arithmetic.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/src/tables/block.h"
#include "runtime/src/tables/scratch.h"

namespace mirrorfeed::internal {
namespace {

// Arguments gathered at a time: few enough to be in the cache when they are
// read.
constexpr int64_t kTileBytes = int64_t{32} << 10;

class MapTable final : public Table {
 public:
  MapTable(std::shared_ptr<const BoundMap> map, TablePtr input)
      : Table(map->output), map_(std::move(map)), input_(std::move(input)) {}

  absl::Status Write(const RowOrder& rows, Outputs out,
                     StringArena& strings) const override {
    if (keeps_bytes()) return input_->Write(rows, out, strings);
    const int64_t tile = CeilDivide(kTileBytes, map_->input->total_bytes() + 1);
    for (int64_t first = 0; first < rows.count; first += tile) {
      MF_RETURN_IF_ERROR(
          WriteTile(rows.Slice(first, std::min(tile, rows.count - first)),
                    layout().Advanced(out, first), strings));
    }
    return absl::OkStatus();
  }

  const std::byte* Peek(size_t field, const RowOrder& rows) const override {
    return keeps_bytes() ? input_->Peek(field, rows) : nullptr;
  }

  bool can_split() const override {
    return map_->for_rows != nullptr && input_->can_split();
  }

  void Split(const RowOrder& rows, Block& out) const override {
    Block unmapped;
    input_->Split(rows, unmapped);
    const Table* last = nullptr;
    TablePtr mapped;
    for (const Segment& segment : unmapped.segments()) {
      if (std::exchange(last, segment.table.get()) != segment.table.get()) {
        mapped = MakeMapTable(map_->for_rows, segment.table);
      }
      out.Append({mapped, segment.rows, segment.list_owner});
    }
  }

  const Table& origin() const override { return input_->origin(); }

 private:
  bool keeps_bytes() const { return map_->binding.run == nullptr; }

  absl::Status WriteTile(const RowOrder& rows, Outputs out,
                         StringArena& strings) const {
    const Outputs results =
        out.subspan(map_->first, map_->results->field_count());
    // The fields that pass through go straight to their places.
    FieldPointers fetched(out.data(), results.data());
    fetched.resize(map_->first + map_->reads);
    fetched.insert(fetched.end(), results.end(), out.end());
    if (!WantsAny(results)) return input_->Write(rows, fetched, strings);

    Scratch scratch;
    absl::InlinedVector<const std::byte*, 8> arguments;
    for (size_t field = map_->first; arguments.size() < map_->reads; ++field) {
      const std::byte* in_place = input_->Peek(field, rows);
      if (in_place == nullptr) {
        MF_ASSIGN_OR_RETURN(
            fetched[field],
            scratch.Take(rows.count * map_->input->bytes(field)));
      }
      arguments.push_back(in_place != nullptr ? in_place : fetched[field]);
    }
    if (WantsAny(fetched)) {
      MF_RETURN_IF_ERROR(input_->Write(rows, fetched, strings));
    }
    MF_ASSIGN_OR_RETURN(const FieldPointers all_results,
                        scratch.Complete(results, *map_->results, rows.count));
    return map_->Run({rows.count, arguments, all_results, strings});
  }

  std::shared_ptr<const BoundMap> map_;
  TablePtr input_;
};

}  // namespace

TablePtr MakeMapTable(std::shared_ptr<const BoundMap> map, TablePtr input) {
  return std::make_shared<MapTable>(std::move(map), std::move(input));
}

}  // namespace mirrorfeed::internal
