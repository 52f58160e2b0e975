#include "runtime/interface/sources/tensor_slices.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "base/interface/errors.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/arena.h"
#include "runtime/interface/tables/array_def.h"
#include "runtime/interface/tables/specs.h"
#include "runtime/src/sources/chunked_fields.h"
#include "runtime/src/tables/gather_stored.h"
#include "runtime/src/tables/memory_table.h"

namespace mirrorfeed {
namespace internal {
namespace {

// For dense rows. Returns false unless all of them have been read ahead.
bool GatherPrefetched(const ArrayDef& array, std::span<const int64_t> rows,
                      int64_t bytes, std::byte* out) {
  const Prefetch* const prefetch = PrefetchScope::Current();
  if (prefetch == nullptr) return false;
  std::vector<int64_t> offsets;
  offsets.reserve(rows.size());
  const std::byte* origin = nullptr;
  for (const int64_t row : rows) {
    const auto [piece, offset] = array.Locate(row);
    if (piece->file == nullptr) return false;
    const std::byte* const values =
        prefetch->Peek(*piece->file, piece->file_offset + offset, bytes);
    if (values == nullptr) return false;
    if (origin == nullptr) origin = values;
    offsets.push_back(reinterpret_cast<intptr_t>(values) -
                      reinterpret_cast<intptr_t>(origin));
  }
  GatherRows({.base = origin, .stride = 1, .row_bytes = bytes}, offsets, out);
  return true;
}

class ArrayTable final : public Table {
 public:
  ArrayTable(LayoutPtr layout, NamedArrays fields, ChunkedFields chunked)
      : Table(std::move(layout)),
        fields_(std::move(fields)),
        chunked_(std::move(chunked)) {}

  absl::Status Write(const RowOrder& rows, Outputs out,
                     Arena& arena) const override {
    constexpr int64_t kRowsAtATime = 1024;
    std::array<int64_t, kRowsAtATime> numbers;
    for (int64_t first = 0; first < rows.count; first += kRowsAtATime) {
      const auto some =
          std::span(numbers).first(std::min(kRowsAtATime, rows.count - first));
      for (size_t field = 0; field < out.size(); ++field) {
        if (out[field] == nullptr || chunked_.has(field)) continue;
        rows.Slice(first, std::ssize(some)).Expand(some.data());
        MF_RETURN_IF_ERROR(
            WriteField(field, some, out[field] + first * layout().bytes(field),
                       arena.pool()));
      }
    }
    return chunked_.Write(rows, out, arena.pool());
  }

  void ListReads(const RowOrder& rows, const FieldMask& fields,
                 ReadList& list) const override {
    for (size_t field = 0; field < fields.size(); ++field) {
      if (fields[field] && !chunked_.has(field))
        (*fields_[field].second.def())->ListReads(rows, list);
    }
    chunked_.ListReads(rows, fields, list);
  }

 private:
  // It uses up `rows`.
  absl::Status WriteField(size_t field, std::span<int64_t> rows, std::byte* out,
                          MemoryPool& pool) const {
    const ArrayDef& array = **fields_[field].second.def();
    const int64_t bytes = layout().bytes(field);
    if (!array.has_dense_rows || !array.is_addressable) {
      if (array.has_dense_rows && GatherPrefetched(array, rows, bytes, out))
        return absl::OkStatus();
      for (const int64_t row : rows) {
        MF_RETURN_IF_ERROR(array.Copy(array.Locate(row), out, pool));
        out += bytes;
      }
      return absl::OkStatus();
    }
    const std::byte* const origin = array.Locate(rows[0]).first_value();
    absl::InlinedVector<const ArrayPiece*, 16> pieces;
    for (int64_t& row : rows) {
      const auto [piece, offset] = array.Locate(row);
      if (!piece->damage.ok()) return piece->damage;
      if (pieces.empty() || pieces.back() != piece) pieces.push_back(piece);
      row = reinterpret_cast<intptr_t>(piece->base) + offset -
            reinterpret_cast<intptr_t>(origin);
    }
    GatherStoredRows({.base = origin, .stride = 1, .row_bytes = bytes}, rows,
                     out);
    for (const ArrayPiece* piece : pieces) array.MarkRead(piece);
    return absl::OkStatus();
  }

  NamedArrays fields_;
  ChunkedFields chunked_;
};

}  // namespace

absl::StatusOr<SourceRows> SliceRows(NamedArrays fields) {
  SourceRows rows;
  ElementSpec whole;
  std::vector<const std::byte*> data;
  Provenance provenance;
  for (const auto& [name, array] : fields) {
    MF_ASSIGN_OR_RETURN(const auto def,
                        Annotate(Concat("field '", name, "'"), array.def()));
    whole.push_back({name, def->dtype, def->row_shape.Stacked(def->size())});
    rows.may_fail |= def->is_damaged();
    rows.arrays.push_back(def);
    rows.mapped.push_back(def->mapped);
    for (const ArrayPiece& piece : def->pieces) {
      if (piece.trajectory_axes) rows.windows[name] = def.get();
      if (piece.windows_overlap) rows.overlapping_field = name;
    }
    if (const std::optional<Tensor>& tensor = def->tensor) {
      data.push_back(tensor->bytes());
      provenance.fields.emplace_back(FieldSource{*tensor});
    }
  }
  MF_ASSIGN_OR_RETURN(rows.count, SharedFirstDim(whole));
  LayoutPtr layout = Layout::Make(RowSpec(std::move(whole)));
  if (data.size() < fields.size()) {
    ChunkedFields chunked(rows.arrays);
    chunked.Describe(rows);
    rows.table = std::make_shared<ArrayTable>(
        std::move(layout), std::move(fields), std::move(chunked));
    return rows;
  }
  rows.table = provenance.table = MakeMemoryTable(
      std::move(layout), std::move(data),
      std::make_shared<NamedArrays>(std::move(fields)), Lifetime::kLasting);
  rows.provenance = std::move(provenance);
  return rows;
}

}  // namespace internal

Dataset FromTensorSlices(std::vector<std::pair<std::string, Array>> fields) {
  std::string names = absl::StrJoin(
      fields, ", ",
      [](std::string* out, const auto& field) { out->append(field.first); });
  return internal::TableSource("TensorSlice", std::move(names),
                               internal::SliceRows(std::move(fields)));
}

}  // namespace mirrorfeed
