// A table that the trainer holds.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "base/interface/checksum.h"
#include "base/interface/errors.h"
#include "formats/src/arrow/arrow_column.h"
#include "formats/src/arrow/column_table.h"
#include "mirrorfeed/status_macros.h"
#include "mirrorfeed/tables.h"
#include "runtime/interface/tables/dynamic_tensor.h"

namespace mirrorfeed {
namespace internal {
namespace {

constexpr char kOwnTable[] = "the Arrow table";

class BatchesTable final : public ColumnTable {
 public:
  BatchesTable(ColumnFieldsPtr all_fields, std::vector<int64_t> ends,
               const ArrowSchema& schema,
               std::vector<OwnedArrow<ArrowArray>> batches)
      : ColumnTable(std::move(all_fields), std::move(ends)),
        batches_(std::move(batches)),
        columns_(fields().size()) {
    const ArrowColumns stored = ArrowColumns::Of(schema);
    for (size_t i = 0; i < fields().size(); ++i) {
      if (!fields()[i].refusal().ok()) continue;
      const auto& path = stored.paths[stored.Find(fields()[i].from())];
      for (const ArrowArray& batch : batches_) {
        columns_[i].emplace_back(schema, batch, path, fields()[i],
                                 ArrowColumn::Strings::kPointIntoBatch);
      }
    }
  }

  std::string SourceLocation(int64_t row) const override {
    return Concat(kOwnTable, ", row ", row);
  }

 private:
  absl::Status WriteGroup(int64_t group, std::span<const int64_t> rows,
                          Outputs out, Arena& arena) const override {
    for (size_t i = 0; i < out.size(); ++i) {
      if (out[i] != nullptr)
        MF_RETURN_IF_ERROR(columns_[i][group].Write(rows, out[i], arena));
    }
    return absl::OkStatus();
  }

  const std::vector<OwnedArrow<ArrowArray>> batches_;
  // By field, and then batch.
  std::vector<std::vector<ArrowColumn>> columns_;
};

uint32_t ChecksumOfField(const FieldSpec& field, const std::byte* values,
                         uint32_t before) {
  int64_t bytes = FieldBytes(field.dtype, field.shape);
  if (IsDynamic(field.shape)) {
    bytes = AsDynamicTensors(values)->byte_size();
    values = AsDynamicTensors(values)->bytes();
  }
  if (field.dtype != DType::kString)
    return Checksum(
        {reinterpret_cast<const char*>(values), static_cast<size_t>(bytes)},
        before);
  // They may be paths, whose folders must not count.
  for (const std::string_view text :
       std::span(reinterpret_cast<const std::string_view*>(values),
                 bytes / sizeof(std::string_view)))
    before = Checksum(text.substr(text.rfind('/') + 1), before);
  return before;
}

// Tells its values from others by a few rows, for saved states.
std::string SampleOfTable(const Table& table, int64_t count) {
  constexpr int64_t kRows = 8;
  const Layout& layout = table.layout();
  uint32_t checksum = 0;
  for (int64_t i = 0; i <= kRows && count > 0; ++i) {
    const int64_t row = i < kRows ? count / kRows * i : count - 1;
    for (size_t field = 0; field < layout.field_count(); ++field) {
      Arena arena(*MemoryPool::Unlimited());
      FieldPointers out(layout.field_count());
      out[field] = arena.Allocate(layout.bytes(field));
      if (table.Write(RowOrder::Run(row, 1), out, arena).ok())
        checksum = ChecksumOfField(layout.spec()[field], out[field], checksum);
    }
  }
  return " with the values " + ChecksumText(checksum);
}

absl::StatusOr<SourceRows> ReadArrowStream(ArrowArrayStream& stream,
                                           const Columns& columns) {
  const auto check = [&](int code) {
    if (code == 0) return absl::OkStatus();
    const char* const message = stream.get_last_error(&stream);
    return InvalidArgument(
        "cannot read ", kOwnTable, ": ",
        message != nullptr ? message : std::generic_category().message(code));
  };
  OwnedArrow<ArrowSchema> schema;
  MF_RETURN_IF_ERROR(check(stream.get_schema(&stream, &schema)));
  if (ArrowType::Of(schema).kind != ArrowType::kStruct)
    return InvalidArgument("the Arrow stream is one column, and not a table");
  const std::vector<StoredColumn> stored = ArrowColumns::Of(schema).columns;
  MF_ASSIGN_OR_RETURN(const Columns selected,
                      Annotate(kOwnTable, SelectColumns(stored, columns)));
  MF_ASSIGN_OR_RETURN(
      std::vector<ColumnField> fields,
      MakeFields(selected, stored, !columns.empty(), kOwnTable));

  std::vector<OwnedArrow<ArrowArray>> batches;
  std::vector<int64_t> ends;
  for (int64_t count = 0;;) {
    OwnedArrow<ArrowArray> batch;
    MF_RETURN_IF_ERROR(check(stream.get_next(&stream, &batch)));
    if (batch.release == nullptr) break;
    if (batch.length == 0) continue;
    ends.push_back(count += batch.length);
    batches.push_back(std::move(batch));
  }
  SourceRows rows =
      std::make_shared<BatchesTable>(
          std::make_shared<std::vector<ColumnField>>(std::move(fields)),
          std::move(ends), schema, std::move(batches))
          ->AsSource();
  rows.signature =
      rows.signature.value_or("") + SampleOfTable(*rows.table, rows.count);
  return rows;
}

}  // namespace
}  // namespace internal

Dataset FromArrow(ArrowArrayStream* stream, const Columns& columns) {
  using internal::SourceRows;
  const auto read = [&]() -> absl::StatusOr<SourceRows> {
    if (stream == nullptr || stream->release == nullptr)
      return internal::InvalidArgument("the Arrow stream has been released");
    internal::OwnedArrow<ArrowArrayStream> owned(*stream);
    return internal::ReadArrowStream(owned, columns);
  };
  return internal::TableSource("ArrowTable", "",
                               internal::CatchExceptions(read));
}

}  // namespace mirrorfeed
