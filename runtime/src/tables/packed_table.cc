#include "runtime/src/tables/packed_table.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_join.h"
#include "base/interface/errors.h"
#include "kernels/interface/gather.h"
#include "kernels/interface/simd.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/dynamic_tensor.h"
#include "runtime/interface/tables/scratch.h"
#include "runtime/interface/tables/specs.h"
#include "runtime/src/tables/memory_table.h"

namespace mirrorfeed::internal {
namespace {

void RepeatValue(const std::byte* value, int64_t bytes, int64_t count,
                 std::byte* out) {
  GatherStrided(value, std::array{count}, std::array{int64_t{0}}, bytes, out);
}

// The table that has a piece's element, and its row there.
struct PieceSource {
  explicit PieceSource(const Piece& piece) {
    const auto [segment, offset] = piece.read->elements.Locate(piece.element);
    table = segment->table.get();
    row = RowOrder::Run(segment->rows[offset], 1);
  }

  const Table* table;
  RowOrder row;
};

// Collects slices that follow one another in the result and lie in one store,
// so that the store can fetch the later ones while it copies.
class SliceQueue {
 public:
  using Consumer =
      absl::FunctionRef<void(const ListStore&, std::span<const ListSlice>)>;

  explicit SliceQueue(Consumer consume) : consume_(consume) {}

  // Returns false if the piece lies in no store.
  bool Add(const PieceSource& source, size_t field, const Piece& piece) {
    return source.table->VisitLists(
        field, source.row, [&](const ListStore& store, const RowOrder& lists) {
          if (&store != store_) Flush();
          store_ = &store;
          slices_.push_back({lists[0], piece.first, piece.count});
        });
  }

  void Flush() {
    if (!slices_.empty()) consume_(*store_, slices_);
    slices_.clear();
  }

 private:
  const Consumer consume_;
  const ListStore* store_ = nullptr;
  std::vector<ListSlice> slices_;
};

class PackedTable final : public Table {
 public:
  PackedTable(PackedRowFormat format, std::shared_ptr<const RowPieces> pieces)
      : Table(format.layout),
        format_(std::move(format)),
        pieces_(std::move(pieces)),
        fields_(layout().field_count() - 2),
        length_(layout().spec()[0].shape[0]) {}

  absl::Status Write(const RowOrder& rows, Outputs out,
                     Arena& arena) const override {
    const Rows found = Find(rows);
    for (size_t field = 0; field < fields_; ++field) {
      if (out[field] != nullptr)
        MF_RETURN_IF_ERROR(WriteField(found, field, out[field], arena));
    }
    if (out[fields_] != nullptr) Number<false>(found, out[fields_]);
    if (out[fields_ + 1] != nullptr) Number<true>(found, out[fields_ + 1]);
    return absl::OkStatus();
  }

  void ListReads(const RowOrder& rows, const FieldMask& fields,
                 ReadList& list) const override {
    const Rows found = Find(rows);
    const auto add = [&](const ListStore& store,
                         std::span<const ListSlice> slices) {
      store.ListReads(slices, list);
    };
    SliceQueue slices(add);
    for (size_t field = 0; field < fields_; ++field) {
      if (!fields[field]) continue;
      FieldMask only(fields_);
      only[field] = true;
      for (const Piece& piece : found.pieces) {
        const PieceSource source(piece);
        if (!slices.Add(source, field, piece))
          source.table->ListReads(source.row, only, list);
      }
    }
    slices.Flush();
  }

  absl::Status Compact(const RowOrder& rows, MemoryPool& pool,
                       Block& out) const override {
    // A copy would have a string once for each item that repeats it.
    if (!format_.holds_bytes || IsIndirect(layout().spec()))
      return Table::Compact(rows, pool, out);
    MF_ASSIGN_OR_RETURN(const std::shared_ptr<Storage> copy,
                        Storage::Allocate(layout(), rows.count, pool));
    MF_RETURN_IF_ERROR(Write(rows, copy->fields, copy->arena));
    out.Append(
        {MakeMemoryTable(shared_layout(), copy), RowOrder::Run(0, rows.count)});
    return absl::OkStatus();
  }

  std::string SourceLocation(int64_t row) const override {
    std::vector<std::string> places;
    for (const Piece& piece : Find(RowOrder::Run(row, 1)).pieces) {
      const std::string place =
          piece.read->elements.SourceLocation(piece.element);
      if (place.empty()) continue;
      places.push_back(Concat(place, ", tokens ", piece.first, " to ",
                              piece.first + piece.count));
    }
    return absl::StrJoin(places, "; ");
  }

 private:
  struct Rows {
    std::span<const Piece> operator[](size_t row) const {
      return std::span(pieces).subspan(starts[row],
                                       starts[row + 1] - starts[row]);
    }
    size_t size() const { return starts.size() - 1; }

    std::vector<Piece> pieces;
    std::vector<size_t> starts = {0};
  };

  Rows Find(const RowOrder& rows) const {
    Rows found;
    for (int64_t i = 0; i < rows.count; ++i) {
      pieces_->Append(rows[i], found.pieces);
      found.starts.push_back(found.pieces.size());
    }
    return found;
  }

  absl::Status WriteField(const Rows& rows, size_t field, std::byte* out,
                          Arena& arena) const {
    const int64_t item_bytes = layout().bytes(field) / length_;
    const int64_t value_bytes = DTypeSize(layout().spec()[field].dtype);
    const Cell filler =
        format_.padding->FillerOf(field, layout().spec()[field].dtype);
    absl::Status status;
    const auto copy = [&](const ListStore& store,
                          std::span<const ListSlice> slices) {
      status.Update(store.Copy(slices, out, arena.pool()));
      for (const ListSlice& slice : slices) out += slice.count * item_bytes;
    };
    SliceQueue slices(copy);
    Scratch scratch(arena.pool());
    for (size_t row = 0; row < rows.size() && status.ok(); ++row) {
      int64_t left = length_;
      for (const Piece& piece : rows[row]) {
        left -= piece.count;
        const PieceSource source(piece);
        if (slices.Add(source, field, piece)) continue;
        slices.Flush();
        status.Update(CopyPiece(source, field, piece, out, arena, scratch));
        out += piece.count * item_bytes;
      }
      if (left == 0) continue;
      slices.Flush();
      RepeatValue(reinterpret_cast<const std::byte*>(&filler), value_bytes,
                  left * item_bytes / value_bytes, out);
      out += left * item_bytes;
    }
    slices.Flush();
    return status;
  }

  // For a scalar, or a list that lies in no store.
  absl::Status CopyPiece(const PieceSource& source, size_t field,
                         const Piece& piece, std::byte* out, Arena& arena,
                         Scratch& scratch) const {
    const Layout& given = source.table->layout();
    const std::byte* values = source.table->Peek(field, source.row);
    if (values == nullptr) {
      FieldPointers fetched(fields_);
      scratch.Reuse();
      MF_ASSIGN_OR_RETURN(fetched[field], scratch.Take(given.bytes(field)));
      MF_RETURN_IF_ERROR(source.table->Write(source.row, fetched, arena));
      values = fetched[field];
    }
    const int64_t item_bytes = layout().bytes(field) / length_;
    const Shape& shape = given.spec()[field].shape;
    if (shape.empty()) {
      RepeatValue(values, item_bytes, piece.count, out);
      return absl::OkStatus();
    }
    if (IsDynamic(shape)) values = AsDynamicTensors(values)->bytes();
    std::memcpy(out, values + piece.first * item_bytes,
                piece.count * item_bytes);
    return absl::OkStatus();
  }

  template <bool kIsPosition>
  void Number(const Rows& rows, std::byte* field) const {
    RunWidest([&rows, field, length = length_] {
      auto* out = reinterpret_cast<int32_t*>(field);
      for (size_t row = 0; row < rows.size(); ++row) {
        int32_t* const end = out + length;
        int32_t segment = 0;
        for (const Piece& piece : rows[row]) {
          const auto count = static_cast<int32_t>(piece.count);
          ++segment;
          for (int32_t i = 0; i < count; ++i)
            out[i] = kIsPosition ? i : segment;
          out += count;
        }
        std::fill(out, end, 0);
        out = end;
      }
    });
  }

  const PackedRowFormat format_;
  const std::shared_ptr<const RowPieces> pieces_;
  const size_t fields_;  // Of the elements.
  const int64_t length_;
};

}  // namespace

TablePtr MakePackedTable(PackedRowFormat format,
                         std::shared_ptr<const RowPieces> pieces) {
  return std::make_shared<PackedTable>(std::move(format), std::move(pieces));
}

}  // namespace mirrorfeed::internal
