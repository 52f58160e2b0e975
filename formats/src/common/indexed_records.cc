#include "formats/src/common/indexed_records.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "base/interface/errors.h"
#include "formats/src/common/chunk_reader.h"
#include "formats/src/common/index_store.h"
#include "formats/src/common/line_counter.h"
#include "io/interface/read_list.h"
#include "kernels/interface/prefetch.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/cursor.h"

namespace mirrorfeed::internal {
namespace {

absl::Status IndexIsWrong() {
  return absl::AbortedError(
      "its index does not fit it; one of them has changed while in use");
}

class IndexedRecordTable final : public Table {
 public:
  IndexedRecordTable(std::shared_ptr<const RecordFiles> files,
                     std::vector<IndexedFile> indexed)
      : Table(files->layout),
        files_(std::move(files)),
        indexed_(std::move(indexed)),
        lines_(files_->parser->counts_lines() ? indexed_.size() : 0) {
    std::vector<MappedFilePtr> mapped;
    for (const auto& [file, index] : indexed_) {
      firsts_.push_back(size() + index.records() +
                        (index.is_damaged() ? 1 : 0));
      mapped.push_back(MappedFile::At(file->bytes().bytes.data()));
    }
    mapped_ = MappedFileSet::Of(std::move(mapped));
  }

  const MappedFileSetPtr& mapped() const { return mapped_; }
  int64_t size() const { return firsts_.back(); }

  absl::Status Write(const RowOrder& rows, Outputs out,
                     Arena& arena) const override {
    if (!WantsAny(out)) return absl::OkStatus();
    std::vector<int64_t> numbers(rows.count);
    rows.Expand(numbers.data());
    std::vector<Extent> extents(rows.count);
    std::ranges::transform(numbers, extents.begin(),
                           [this](int64_t row) { return Locate(row); });
    if (files_->decodes()) return Decode(numbers, extents, out, arena);
    Records records(arena.pool());
    for (int64_t i = 0; i < rows.count; ++i) {
      MF_RETURN_IF_ERROR(ReadAt(numbers, extents, i, arena, records));
      for (size_t field = 0; field < out.size(); ++field) {
        if (out[field] != nullptr)
          reinterpret_cast<std::string_view*>(out[field])[i] =
              records.values[field];
      }
    }
    arena.Adopt(records.arena);
    return absl::OkStatus();
  }

  void ListReads(const RowOrder& rows, const FieldMask& fields,
                 ReadList& list) const override {
    if (std::ranges::count(fields, true) == 0) return;
    for (int64_t i = 0; i < rows.count; ++i) {
      const Extent extent = Locate(rows[i]);
      const DataFile& file = *indexed_[extent.file].file;
      if (extent.bytes == 0) continue;
      if (!file.is_addressable()) {
        list.Add(file, extent.offset, extent.bytes);
      } else if (mapped_ != nullptr &&
                 mapped_->files()[extent.file] != nullptr) {
        list.Add(*mapped_->files()[extent.file],
                 &file.bytes().bytes[extent.offset], extent.bytes);
      }
    }
  }

  std::string SourceLocation(int64_t row) const override {
    const Extent extent = Locate(row);
    const RecordFile& file = *files_->files[extent.file];
    const int64_t line = LineOf(extent);
    return line > 0 ? file.PlaceOfLine(line) : file.PlaceOf(extent.offset);
  }

 private:
  // Where a record lies. It has no bytes if the index cannot be right.
  struct Extent {
    int64_t file;
    int64_t offset;
    int64_t bytes;
    bool is_damage;
  };

  Extent Locate(int64_t row) const {
    const int64_t file =
        std::ranges::upper_bound(firsts_, row) - firsts_.begin() - 1;
    const std::span<const int64_t> offsets =
        indexed_[file].index.offsets().subspan(row - firsts_[file]);
    if (offsets.size() == 1) return {file, offsets[0], 0, true};
    const bool fits = offsets[0] >= 0 && offsets[0] < offsets[1] &&
                      offsets[1] <= indexed_[file].file->size();
    return {file, offsets[0], fits ? offsets[1] - offsets[0] : 0, false};
  }

  // Reads record `i`, and has later ones brought into the cache.
  absl::Status ReadAt(std::span<const int64_t> rows,
                      std::span<const Extent> extents, size_t i, Arena& arena,
                      Records& records) const {
    constexpr size_t kRecordsAhead = 16;
    for (size_t later = i == 0 ? 0 : i + kRecordsAhead - 1;
         later < std::min(i + kRecordsAhead, extents.size()); ++later) {
      const std::string_view bytes = MappedBytes(extents[later]);
      PrefetchRow(bytes.data(), std::ssize(bytes));
    }
    const Extent& extent = extents[i];
    if (extent.is_damage) return DamageAt(extent);
    absl::Status status = ReadOne(extent, arena, records);
    if (mapped_ != nullptr) mapped_->MarkRead(extent.file);
    if (status.ok()) return status;
    // Finding a line would wait for storage again.
    return Annotate(IsFatal(status)
                        ? files_->files[extent.file]->PlaceOf(extent.offset)
                        : SourceLocation(rows[i]),
                    status);
  }

  // Many records at a time, since each call of a decoder has its cost.
  absl::Status Decode(std::span<const int64_t> rows,
                      std::span<const Extent> extents, Outputs out,
                      Arena& arena) const {
    constexpr int64_t kTileBytes = int64_t{64} << 10;
    const auto decoder_of = [&](size_t i) -> const RecordDecoder& {
      return *files_->files[extents[i].file]->decoder;
    };
    Records records(arena.pool());
    std::vector<std::string_view> texts;
    for (size_t first = 0; first < rows.size(); first += texts.size()) {
      // What is decoded keeps nothing of its record.
      Arena passing(arena.pool());
      texts.clear();
      const void* const id = decoder_of(first).id();
      for (size_t i = first;
           i < rows.size() && passing.used() < kTileBytes &&
           (extents[i].file == extents[first].file || decoder_of(i).id() == id);
           ++i) {
        MF_RETURN_IF_ERROR(ReadAt(rows, extents, i, passing, records));
        texts.push_back(records.values[0]);
      }
      const absl::Status status = decoder_of(first).Decode(
          texts, layout().Advanced(out, static_cast<int64_t>(first)), arena);
      if (status.ok()) continue;
      // A failure is located by writing single rows.
      return IsFatal(status) || rows.size() > 1
                 ? status
                 : Annotate(SourceLocation(rows[0]), status);
    }
    return absl::OkStatus();
  }

  // 0 if it is not known.
  int64_t LineOf(const Extent& extent) const {
    if (lines_.empty()) return 0;
    return lines_[extent.file]
        .LineAt(*indexed_[extent.file].file, extent.offset)
        .value_or(0);
  }

  // Empty unless the file is addressable.
  std::string_view MappedBytes(const Extent& extent) const {
    const std::string_view content = indexed_[extent.file].file->bytes().text();
    if (content.empty() || extent.bytes == 0) return {};
    const auto* first =
        reinterpret_cast<const std::byte*>(&content[extent.offset]);
    if (const Prefetch* const prefetch = PrefetchScope::WithCopies())
      first = prefetch->Redirect(first, extent.bytes);
    return {reinterpret_cast<const char*>(first),
            static_cast<size_t>(extent.bytes)};
  }

  absl::Status ReadOne(const Extent& extent, Arena& arena,
                       Records& records) const {
    if (extent.bytes == 0) return IndexIsWrong();
    // A copy, since a view would show what is written to the file later.
    const std::span copy(reinterpret_cast<char*>(arena.Allocate(extent.bytes)),
                         extent.bytes);
    if (const std::string_view mapped = MappedBytes(extent); !mapped.empty()) {
      mapped.copy(copy.data(), copy.size());
    } else {
      MF_RETURN_IF_ERROR(indexed_[extent.file].file->Read(extent.offset, copy));
    }
    records.values.clear();
    records.starts.clear();
    records.lines.clear();
    records.consumed = 0;
    MF_RETURN_IF_ERROR(
        files_->parser->Split({.bytes = {copy.data(), copy.size()},
                               .offset = extent.offset,
                               .ends_file = true,
                               .is_one_record = true},
                              1, records));
    if (records.size() == 0) return IndexIsWrong();
    return records.failures.empty() ? absl::OkStatus()
                                    : records.failures.begin()->second;
  }

  // The error that a stream meets there.
  absl::Status DamageAt(const Extent& extent) const {
    ChunkReader reader(
        files_,
        {extent.file, extent.offset, std::max<int64_t>(LineOf(extent) - 1, 0)},
        {});
    Chunk chunk;
    do {
      chunk = reader.Read();
    } while (chunk.error.ok() && chunk.size() == 0 &&
             chunk.next.file == extent.file);
    return chunk.error.ok()
               ? Annotate(files_->files[extent.file]->path, IndexIsWrong())
               : chunk.error;
  }

  const std::shared_ptr<const RecordFiles> files_;
  const std::vector<IndexedFile> indexed_;
  // By file, if the parser counts lines.
  mutable std::vector<LineCounter> lines_;
  // By file; null if none is mapped.
  MappedFileSetPtr mapped_;
  // Each file's first row, and the end.
  std::vector<int64_t> firsts_ = {0};
};

}  // namespace

SourceRows IndexedRows(std::shared_ptr<const RecordFiles> files,
                       std::vector<IndexedFile> indexed) {
  SourceRows rows = {.may_fail = true, .workload = {.costly = true}};
  int64_t bytes = 0;
  for (size_t i = 0; i < indexed.size(); ++i) {
    rows.files.push_back(
        {files->files[i]->path, indexed[i].file->found().stamp});
    bytes += indexed[i].file->size();
  }
  const auto table = std::make_shared<IndexedRecordTable>(std::move(files),
                                                          std::move(indexed));
  rows.table = table;
  rows.count = table->size();
  rows.mapped = {table->mapped()};
  rows.row_bytes = bytes / std::max<int64_t>(rows.count, 1);
  return rows;
}

absl::StatusOr<SourceRows> IndexRecords(
    std::shared_ptr<const RecordFiles> files) {
  MF_ASSIGN_OR_RETURN(const IndexStore store, IndexStore::For(files));
  std::vector<IndexedFile> indexed(files->files.size());
  MF_RETURN_IF_ERROR(store.ForEach(
      IndexStore::Keep::kIfWorthIt,
      [&](int64_t number, const FileStamp& stamp, RecordIndex index) {
        const std::string& path = files->files[number]->path;
        MF_ASSIGN_OR_RETURN(
            DataFilePtr file,
            Annotate(path, DataFile::Open({path, stamp}, files->mmap)));
        MF_RETURN_IF_ERROR(Annotate(path, stamp.CheckStill(file->stamp())));
        indexed[number] = {std::move(file), std::move(index)};
        return absl::OkStatus();
      }));
  return IndexedRows(std::move(files), std::move(indexed));
}

}  // namespace mirrorfeed::internal
