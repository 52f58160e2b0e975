#include "runtime/src/tables/padded_table.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <utility>

#include "kernels/interface/gather.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/block.h"
#include "runtime/interface/tables/dynamic_tensor.h"
#include "runtime/interface/tables/scratch.h"

namespace mirrorfeed::internal {
namespace {

// Writes a tensor of the shape `to` that has the tensor `in` in its corner.
class Padder {
 public:
  Padder(const std::byte* filler, int64_t value_bytes)
      : filler_(filler), value_bytes_(value_bytes) {}

  void Pad(const std::byte* in, Dims from, Dims to, std::byte* out) const {
    const int64_t row_values = ValueCount(to.subspan(1));
    const int64_t row_bytes = row_values * value_bytes_;
    if (std::ranges::equal(from.subspan(1), to.subspan(1))) {
      std::memcpy(out, in, from[0] * row_bytes);
    } else {
      const int64_t given_bytes = ValueCount(from.subspan(1)) * value_bytes_;
      for (int64_t row = 0; row < from[0]; ++row) {
        Pad(in + row * given_bytes, from.subspan(1), to.subspan(1),
            out + row * row_bytes);
      }
    }
    const int64_t gap = (to[0] - from[0]) * row_values;
    GatherStrided(filler_, std::array{gap}, std::array{int64_t{0}},
                  value_bytes_, out + from[0] * row_bytes);
  }

 private:
  static int64_t ValueCount(Dims dims) {
    return FieldBytes(DType::kUInt8, dims);
  }

  const std::byte* filler_;
  int64_t value_bytes_;
};

class PaddedTable final : public Table {
 public:
  PaddedTable(LayoutPtr layout, std::shared_ptr<const Padding> padding,
              TablePtr input)
      : Table(std::move(layout)),
        padding_(std::move(padding)),
        input_(std::move(input)) {}

  absl::Status Write(const RowOrder& rows, Outputs out,
                     Arena& arena) const override {
    const Layout& given = input_->layout();
    const size_t fields = given.field_count();
    // A field that has its shape already goes straight to its place.
    FieldPointers fetched(out.data(), out.data() + fields);
    Scratch scratch(arena.pool());
    for (size_t field = 0; field < out.size(); ++field) {
      if (out[field] == nullptr) continue;
      const size_t source =
          field < fields ? field : padding_->measured[field - fields];
      const Shape& shape = given.spec()[source].shape;
      if (field < fields ? shape == layout().spec()[field].shape
                         : !IsDynamic(shape))
        continue;
      MF_ASSIGN_OR_RETURN(fetched[source],
                          scratch.Take(rows.count * given.bytes(source)));
    }
    MF_RETURN_IF_ERROR(input_->Write(rows, fetched, arena));

    for (size_t field = 0; field < out.size(); ++field) {
      if (out[field] == nullptr) continue;
      if (field >= fields) {
        const size_t source = padding_->measured[field - fields];
        Measure(source, fetched[source], rows.count, out[field]);
      } else if (fetched[field] != out[field]) {
        PadField(field, fetched[field], rows.count, out[field]);
      }
    }
    return absl::OkStatus();
  }

  absl::Status Compact(const RowOrder& rows, MemoryPool& pool,
                       Block& out) const override {
    Block unpadded;
    MF_RETURN_IF_ERROR(input_->Compact(rows, pool, unpadded));
    out.AppendThrough(unpadded, [this](const TablePtr& table) {
      return MakePaddedTable(shared_layout(), padding_, table);
    });
    return absl::OkStatus();
  }

  void ListReads(const RowOrder& rows, const FieldMask& fields,
                 ReadList& list) const override {
    input_->ListReads(rows,
                      FieldMask(fields.data(),
                                fields.data() + input_->layout().field_count()),
                      list);
  }

  void AddSiblings(FieldMask& fields) const override {
    FieldMask given(fields.data(),
                    fields.data() + input_->layout().field_count());
    input_->AddSiblings(given);
    std::ranges::copy(given, fields.begin());
  }

  std::string SourceLocation(int64_t row) const override {
    return input_->SourceLocation(row);
  }

 private:
  void PadField(size_t field, const std::byte* in, int64_t count,
                std::byte* out) const {
    const FieldSpec& spec = layout().spec()[field];
    const Shape& given = input_->layout().spec()[field].shape;
    const bool is_dynamic = IsDynamic(given);
    const Cell filler =
        padding_ != nullptr ? padding_->FillerOf(field, spec.dtype) : Cell();
    const Padder padder(reinterpret_cast<const std::byte*>(&filler),
                        DTypeSize(spec.dtype));
    for (int64_t i = 0; i < count; ++i, out += layout().bytes(field)) {
      const Dims dims =
          is_dynamic ? AsDynamicTensors(in)[i].dims() : Dims(given);
      const std::byte* const values =
          is_dynamic ? AsDynamicTensors(in)[i].bytes()
                     : in + i * input_->layout().bytes(field);
      if (std::ranges::equal(dims, spec.shape)) {
        std::memcpy(out, values, layout().bytes(field));
      } else {
        padder.Pad(values, dims, spec.shape, out);
      }
    }
  }

  void Measure(size_t field, const std::byte* in, int64_t count,
               std::byte* out) const {
    const Shape& given = input_->layout().spec()[field].shape;
    const bool is_dynamic = IsDynamic(given);
    for (int64_t i = 0; i < count; ++i) {
      reinterpret_cast<int64_t*>(out)[i] =
          is_dynamic ? AsDynamicTensors(in)[i].dims()[0] : given[0];
    }
  }

  std::shared_ptr<const Padding> padding_;
  TablePtr input_;
};

}  // namespace

TablePtr MakePaddedTable(LayoutPtr layout,
                         std::shared_ptr<const Padding> padding,
                         TablePtr input) {
  return std::make_shared<PaddedTable>(std::move(layout), std::move(padding),
                                       std::move(input));
}

}  // namespace mirrorfeed::internal
