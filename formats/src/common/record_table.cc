#include "formats/src/common/record_table.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/interface/errors.h"
#include "base/interface/urls.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/tables/block.h"

namespace mirrorfeed::internal {

std::string RecordFile::PlaceOf(int64_t offset) const {
  return Concat(
      Redact(path), ", at byte ", offset,
      compression == Compression::kNone ? "" : " of its decompressed data");
}

std::string RecordFile::PlaceOfLine(int64_t line) const {
  return Concat(Redact(path), ", line ", line);
}

LayoutPtr LayoutOf(const RecordParser& parser) {
  return Layout::Make(parser.spec());
}

absl::Status RecordTable::Write(const RowOrder& rows, Outputs out,
                                Arena& arena) const {
  if (file_->decoder != nullptr) return Decode(rows, out, arena);
  for (int64_t i = 0; i < rows.count; ++i) {
    const int64_t row = rows[i];
    if (records.failures.contains(row))
      return Annotate(SourceLocation(row), records.failures.at(row));
    for (size_t field = 0; field < out.size(); ++field) {
      if (out[field] != nullptr)
        reinterpret_cast<std::string_view*>(out[field])[i] =
            ValuesOf(row)[field];
    }
  }
  return absl::OkStatus();
}

absl::Status RecordTable::Decode(const RowOrder& rows, Outputs out,
                                 Arena& arena) const {
  if (rows.count == 0 || !WantsAny(out)) return absl::OkStatus();
  std::vector<std::string_view> texts(rows.count);
  for (int64_t i = 0; i < rows.count; ++i) texts[i] = records.values[rows[i]];
  const absl::Status status = file_->decoder->Decode(texts, out, arena);
  // A failure is located by writing single rows.
  return status.ok() || IsFatal(status)
             ? status
             : Annotate(SourceLocation(rows[0]), status);
}

absl::Status RecordTable::Compact(const RowOrder& rows, MemoryPool& pool,
                                  Block& out) const {
  const auto copy = std::make_shared<RecordTable>(shared_layout(), file_, pool);
  Records& kept = copy->records;
  kept.starts.reserve(rows.count);
  kept.values.reserve(rows.count * values_per_row());
  if (!records.lines.empty()) kept.lines.reserve(rows.count);
  for (int64_t i = 0; i < rows.count; ++i) {
    const int64_t row = rows[i];
    kept.starts.push_back(records.starts[row]);
    if (!records.lines.empty()) kept.lines.push_back(records.lines[row]);
    if (records.failures.contains(row))
      kept.failures.emplace(i, records.failures.at(row));
    for (const std::string_view value : ValuesOf(row))
      kept.values.push_back(value);
  }
  MF_RETURN_IF_ERROR(copy->Repack());
  out.Append({copy, RowOrder::Run(0, rows.count)});
  return absl::OkStatus();
}

absl::Status RecordTable::Repack() {
  MF_ASSIGN_OR_RETURN(Buffer packed,
                      records.arena.pool().Allocate(ValueBytes()));
  char* next = packed.as<char>();
  for (std::string_view& value : records.values) {
    value = {next, value.copy(next, value.size())};
    next += value.size();
  }
  bytes = std::move(packed);
  return absl::OkStatus();
}

absl::Status RecordTable::ChargeLists() {
  MF_ASSIGN_OR_RETURN(lists_charge_,
                      records.arena.pool().TakeCharge(ListBytes()));
  return absl::OkStatus();
}

int64_t RecordTable::ListBytes() const {
  // With thousands of small chunks, the objects and malloc's padding count too.
  constexpr size_t kOverheadBytes = 1024;
  return static_cast<int64_t>(
      kOverheadBytes + records.values.capacity() * sizeof(std::string_view) +
      (records.starts.capacity() + records.lines.capacity()) * sizeof(int64_t));
}

int64_t RecordTable::ValueBytes() const {
  int64_t size = 0;
  for (const std::string_view value : records.values) size += std::ssize(value);
  return size;
}

}  // namespace mirrorfeed::internal
