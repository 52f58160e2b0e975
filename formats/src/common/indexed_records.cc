#include "formats/src/common/indexed_records.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "formats/src/common/record_index.h"
#include "kernels/interface/prefetch.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

class IndexedRecordTable final : public Table {
 public:
  IndexedRecordTable(std::shared_ptr<const RecordFiles> files,
                     std::vector<RecordIndex> indexes)
      : Table(files->layout),
        files_(std::move(files)),
        indexes_(std::move(indexes)) {
    std::vector<MappedFilePtr> contents;
    std::vector<MappedFilePtr> starts;
    for (const RecordIndex& index : indexes_) {
      firsts_.push_back(size() + index.size());
      contents.push_back(MappedFile::At(index.file.bytes.data()));
      starts.push_back(MappedFile::At(index.starts.bytes.data()));
    }
    mapped_ = {MappedFileSet::Of(std::move(contents)),
               MappedFileSet::Of(std::move(starts))};
    std::erase(mapped_, nullptr);
  }

  const std::vector<MappedFileSetPtr>& mapped() const { return mapped_; }
  int64_t size() const { return firsts_.back(); }

  absl::Status Write(const RowOrder& rows, Outputs out,
                     Arena& arena) const override {
    std::vector<FilePlace> places(rows.count);
    for (int64_t i = 0; i < rows.count; ++i) places[i] = Locate(rows[i]);
    Records records(arena.pool());
    for (int64_t i = 0; i < rows.count; ++i) {
      constexpr int64_t kRecordsAhead = 8;
      if (i + kRecordsAhead < rows.count) {
        // It is likely to be about as long as the last.
        const std::string_view later =
            WindowAt(places[i + kRecordsAhead]).bytes;
        PrefetchRow(later.data(),
                    std::min(records.consumed + 1, std::ssize(later)));
      }
      const absl::Status status = ReadOne(places[i], records);
      // Copies, since a view would show what is written to the file later.
      for (size_t field = 0; field < out.size() && status.ok(); ++field) {
        if (out[field] != nullptr)
          reinterpret_cast<std::string_view*>(out[field])[i] =
              arena.Keep(records.values[field]);
      }
      for (const MappedFileSetPtr& set : mapped_) set->MarkRead(places[i].file);
      if (!status.ok()) return Annotate(SourceLocation(rows[i]), status);
    }
    return absl::OkStatus();
  }

  std::string SourceLocation(int64_t row) const override {
    const FilePlace place = Locate(row);
    return files_->files[place.file]->PlaceOf(place.offset);
  }

 private:
  FilePlace Locate(int64_t row) const {
    const int64_t file =
        std::ranges::upper_bound(firsts_, row) - firsts_.begin() - 1;
    return {file, indexes_[file][row - firsts_[file]]};
  }

  Window WindowAt(FilePlace place) const {
    const std::string_view content = indexes_[place.file].file.text();
    const int64_t offset =
        std::clamp<int64_t>(place.offset, 0, std::ssize(content));
    return {content.substr(offset), offset, /*ends_file=*/true};
  }

  absl::Status ReadOne(FilePlace place, Records& records) const {
    records.values.clear();
    records.starts.clear();
    records.consumed = 0;
    MF_RETURN_IF_ERROR(files_->parser->Split(WindowAt(place), 1, records));
    if (records.size() == 0)
      return DataLoss(
          "no record starts here, so the file has changed since it was "
          "indexed");
    return records.failures.empty() ? absl::OkStatus()
                                    : records.failures.begin()->second;
  }

  std::shared_ptr<const RecordFiles> files_;
  std::vector<RecordIndex> indexes_;
  std::vector<MappedFileSetPtr> mapped_;  // The files, and their kept indexes.
  std::vector<int64_t> firsts_ = {0};     // Each file's first row, and the end.
};

}  // namespace

absl::StatusOr<SourceRows> IndexRecords(
    std::shared_ptr<const RecordFiles> files,
    const std::filesystem::path& index_folder, bool mmap) {
  std::vector<RecordIndex> indexes;
  for (const auto& file : files->files) {
    MF_ASSIGN_OR_RETURN(
        indexes.emplace_back(),
        RecordIndex::Open(file->path, *files->parser, index_folder, mmap));
  }
  const auto table = std::make_shared<IndexedRecordTable>(std::move(files),
                                                          std::move(indexes));
  return SourceRows{.table = table,
                    .count = table->size(),
                    .may_fail = true,
                    .workload = {.costly = true},
                    .mapped = table->mapped()};
}

}  // namespace mirrorfeed::internal
