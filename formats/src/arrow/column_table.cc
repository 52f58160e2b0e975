#include "formats/src/arrow/column_table.h"

#include <algorithm>
#include <array>
#include <cstddef>

#include "base/interface/errors.h"
#include "kernels/interface/gather.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/tables/arena.h"
#include "runtime/interface/tables/scratch.h"
#include "runtime/interface/tables/specs.h"

namespace mirrorfeed::internal {

absl::Status ColumnTable::Write(const RowOrder& rows, Outputs out,
                                Arena& arena) const {
  if (!WantsAny(out)) return absl::OkStatus();
  MF_RETURN_IF_ERROR(CheckNotRefused(*fields_, out));
  constexpr int64_t kTile = 2048;
  std::array<int64_t, kTile> numbers;
  for (int64_t first = 0; first < rows.count; first += kTile) {
    const auto tile =
        std::span(numbers).first(std::min(kTile, rows.count - first));
    rows.Slice(first, std::ssize(tile)).Expand(tile.data());
    const FieldPointers places = layout().Advanced(out, first);
    MF_RETURN_IF_ERROR(HasShortRuns(tile) ? WriteSorted(tile, places, arena)
                                          : WriteRuns(tile, places, arena));
  }
  return absl::OkStatus();
}

SourceRows ColumnTable::AsSource() const {
  return {.table = shared_from_this(),
          .count = ends_.empty() ? 0 : ends_.back(),
          .may_fail = true,
          // A string or a list may be far larger than its place in a row.
          .workload = {.costly = IsIndirect(layout().spec())},
          .signature = SignatureOf(*fields_),
          .text_fields = TextFieldsOf(*fields_)};
}

int64_t ColumnTable::GroupOf(int64_t row, int64_t guess) const {
  if (row < ends_[guess] && row >= StartOf(guess)) return guess;
  return std::ranges::upper_bound(ends_, row) - ends_.begin();
}

bool ColumnTable::HasShortRuns(std::span<const int64_t> rows) const {
  constexpr size_t kShortRun = 32;
  size_t runs = 0;
  int64_t group = GroupOf(rows[0]);
  for (const int64_t row : rows) {
    const int64_t next = GroupOf(row, group);
    if (std::exchange(group, next) != next &&
        ++runs > 2 + rows.size() / kShortRun)
      return true;
  }
  return false;
}

absl::Status ColumnTable::WriteRuns(std::span<int64_t> rows, Outputs out,
                                    Arena& arena) const {
  for (size_t first = 0, end = 0; first < rows.size(); first = end) {
    const int64_t group = GroupOf(rows[first]);
    const int64_t start = StartOf(group);
    const int64_t stop = ends_[group];
    for (; end < rows.size() && rows[end] >= start && rows[end] < stop; ++end)
      rows[end] -= start;
    const absl::Status status =
        WriteGroup(group, rows.subspan(first, end - first),
                   layout().Advanced(out, static_cast<int64_t>(first)), arena);
    if (status.ok()) continue;
    // A failure is located by writing single rows.
    return IsFatal(status)
               ? status
               : Annotate(SourceLocation(start + rows[first]), status);
  }
  return absl::OkStatus();
}

// Each group is looked up once, and its rows are then put in their places.
absl::Status ColumnTable::WriteSorted(std::span<int64_t> rows, Outputs out,
                                      Arena& arena) const {
  const int64_t count = std::ssize(rows);
  std::vector<std::pair<int64_t, int64_t>> sorted(count);
  for (int64_t i = 0; i < count; ++i) sorted[i] = {rows[i], i};
  std::ranges::sort(sorted, {}, &std::pair<int64_t, int64_t>::first);
  std::vector<int64_t> places(count);
  for (int64_t i = 0; i < count; ++i) {
    rows[i] = sorted[i].first;
    places[sorted[i].second] = i;
  }
  Scratch scratch(arena.pool());
  MF_ASSIGN_OR_RETURN(std::byte * next,
                      scratch.Take(count * layout().total_bytes() +
                                   std::ssize(out) * Arena::kAlignment));
  FieldPointers written(out.size());
  for (size_t field = 0; field < out.size(); ++field) {
    if (out[field] == nullptr) continue;
    written[field] = next;
    next += RoundUp(count * layout().bytes(field), Arena::kAlignment);
  }
  MF_RETURN_IF_ERROR(WriteRuns(rows, written, arena));
  for (size_t field = 0; field < out.size(); ++field) {
    const int64_t bytes = layout().bytes(field);
    if (out[field] != nullptr)
      GatherRows({written[field], bytes, bytes}, places, out[field]);
  }
  return absl::OkStatus();
}

}  // namespace mirrorfeed::internal
