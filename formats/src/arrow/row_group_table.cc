#include "formats/src/arrow/row_group_table.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "formats/src/arrow/row_groups.h"
#include "formats/src/arrow/row_major_groups.h"
#include "io/interface/chunk_cache.h"
#include "io/interface/read_scheduler.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// Of the groups that are decoded ahead of rows that are read in order. There is
// always one.
constexpr int64_t kMaxBytesOfLaterGroups = int64_t{48} << 20;

std::vector<int64_t> EndsOfGroups(const RowGroups& store) {
  std::vector<int64_t> ends;
  for (int64_t end = 0; const RowGroups::Group& group : store.groups())
    ends.push_back(end += group.rows);
  return ends;
}

class RowGroupTable final : public ColumnTable {
 public:
  RowGroupTable(TableFormat format, std::shared_ptr<const RowGroups> store)
      : ColumnTable(store->fields(), EndsOfGroups(*store)),
        store_(std::move(store)) {
    // Arrow's files mostly need no decoding, which this would be.
    if (format == TableFormat::kParquet)
      by_row_ = std::make_shared<RowMajorGroups>(store_);
    std::vector<MappedFilePtr> mapped;
    for (size_t i = 0; i < store_->file_count(); ++i)
      mapped.push_back(MappedFile::At(store_->file(i).bytes().bytes.data()));
    mapped_ = MappedFileSet::Of(std::move(mapped));
  }

  SourceRows Describe() const {
    SourceRows rows = AsSource();
    for (size_t i = 0; i < store_->file_count(); ++i)
      rows.files.push_back(store_->file(i).found());
    rows.mapped = {mapped_};
    const FieldMask all(fields().size(), true);
    int64_t total = 0;
    int64_t largest = 0;
    for (int64_t group = 0; group < std::ssize(ends()); ++group) {
      total = SaturatingAdd(total, BytesOf(group, all));
      largest = std::max(largest, BytesOf(group, all));
    }
    rows.row_bytes = total / std::max<int64_t>(rows.count, 1);
    rows.chunk_ends = std::make_shared<std::vector<int64_t>>(ends());
    // The group that ends, the one that begins, and those after it.
    rows.chunked = {
        {store_,
         std::min(total,
                  2 * largest + std::max(largest, kMaxBytesOfLaterGroups))}};
    if (by_row_ != nullptr) rows.chunked.push_back({by_row_});
    return rows;
  }

  void ListReads(const RowOrder& rows, const FieldMask& wanted,
                 ReadList& list) const override {
    if (rows.count == 0 || std::ranges::count(wanted, true) == 0) return;
    const std::vector<int64_t> groups = GroupsOf(rows);
    FieldMask rest = wanted;
    const RowMajorGroups::FieldSet* const set = ClaimByRow(rest);
    const bool has_rest = std::ranges::count(rest, true) > 0;
    const auto add = [&](int64_t group, bool is_for_later) {
      if (set != nullptr)
        list.chunks.push_back({by_row_.get(), set->first_chunk + group,
                               set->parts, is_for_later});
      if (has_rest)
        list.chunks.push_back({store_.get(), group, rest, is_for_later});
    };
    for (const int64_t group : groups) add(group, /*is_for_later=*/false);
    const int64_t last = groups.back();
    list.used_bytes = SaturatingAdd(
        list.used_bytes,
        SaturatingMultiply(
            BytesOf(last, wanted) / store_->groups()[last].rows + 1,
            rows.count));
    // With few columns, the threads would have nothing else to decode.
    if (list.is_window || list.scheduler == nullptr ||
        last - groups[0] >= std::ssize(groups))
      return;
    const int64_t end = std::min(
        last + 1 + 2 * list.scheduler->decoding_threads(), std::ssize(ends()));
    for (int64_t group = last + 1, bytes = 0; group < end; ++group) {
      bytes += BytesOf(group, wanted);
      if (group > last + 1 && bytes > kMaxBytesOfLaterGroups) break;
      add(group, /*is_for_later=*/true);
    }
  }

  std::string SourceLocation(int64_t row) const override {
    const int64_t number = GroupOf(row);
    const RowGroups::Group& group = store_->groups()[number];
    return Concat(store_->file(group.file).name(), ", row ",
                  group.first_row + row - StartOf(number));
  }

 private:
  absl::Status WriteGroup(int64_t group, std::span<const int64_t> rows,
                          Outputs out, Arena& arena) const override {
    FieldMask rest = FieldsOf(out);
    if (const RowMajorGroups::FieldSet* const set = ClaimByRow(rest))
      MF_RETURN_IF_ERROR(by_row_->Write(*set, group, rows, out, arena));
    if (std::ranges::count(rest, true) == 0) return absl::OkStatus();
    const CachedChunkPtr chunk =
        ChunkCache::Of(arena.pool()).Find(*store_, group);
    absl::Status status = chunk->Decode(rest, arena.pool());
    for (size_t i = 0; i < out.size() && status.ok(); ++i) {
      if (rest[i])
        status = chunk->part<RowGroups::Decoded>(i).column->Write(rows, out[i],
                                                                  arena);
    }
    if (mapped_ != nullptr) mapped_->MarkRead(store_->groups()[group].file);
    return status;
  }

  const RowMajorGroups::FieldSet* ClaimByRow(FieldMask& wanted) const {
    return by_row_ != nullptr ? by_row_->Claim(wanted) : nullptr;
  }

  int64_t BytesOf(int64_t group, const FieldMask& wanted) const {
    int64_t bytes = 0;
    for (size_t i = 0; i < wanted.size(); ++i)
      bytes += wanted[i] ? store_->DecodedBytes(group, i) : 0;
    return bytes;
  }

  // In order, and each once.
  std::vector<int64_t> GroupsOf(const RowOrder& rows) const {
    std::vector<int64_t> groups;
    if (rows.is_run()) {
      const int64_t last = GroupOf(rows[rows.count - 1]);
      for (int64_t group = GroupOf(rows[0]); group <= last; ++group)
        groups.push_back(group);
      return groups;
    }
    groups.resize(rows.count);
    rows.Expand(groups.data());
    for (int64_t last = 0; int64_t& row : groups)
      row = last = GroupOf(row, last);
    groups.erase(std::ranges::unique(groups).begin(), groups.end());
    std::ranges::sort(groups);
    groups.erase(std::ranges::unique(groups).begin(), groups.end());
    return groups;
  }

  const std::shared_ptr<const RowGroups> store_;
  std::shared_ptr<const RowMajorGroups> by_row_;
  // By file; null if none is mapped.
  MappedFileSetPtr mapped_;
};

}  // namespace

absl::StatusOr<SourceRows> RowsOfTableFiles(TableFormat format,
                                            const Files& files,
                                            const Columns& columns) {
  MF_ASSIGN_OR_RETURN(auto store, RowGroups::Open(format, files, columns));
  return std::make_shared<RowGroupTable>(format, std::move(store))->Describe();
}

}  // namespace mirrorfeed::internal
