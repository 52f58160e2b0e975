#ifndef MIRRORFEED_FORMATS_SRC_ARROW_ROW_GROUPS_H_
#define MIRRORFEED_FORMATS_SRC_ARROW_ROW_GROUPS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/mutex.h"
#include "formats/src/arrow/arrow_column.h"
#include "formats/src/arrow/arrow_module.h"
#include "formats/src/arrow/column_table.h"
#include "io/interface/chunk_store.h"
#include "mirrorfeed/file_patterns.h"

namespace mirrorfeed::internal {

// The row groups of Parquet files, or the batches of Arrow files, as chunks.
// Each field is a part. Empty groups are left out.
class RowGroups final : public ChunkStore {
 public:
  // What a part is decoded to.
  struct Decoded {
    std::shared_ptr<const TableFile> file;
    TableFile::Batch batch;
    std::unique_ptr<const ArrowColumn> column;
  };

  struct Group {
    int64_t file;
    // Both count within that.
    int64_t number;
    int64_t first_row;
    int64_t rows;
  };

  // Reads the footers.
  static absl::StatusOr<std::shared_ptr<const RowGroups>> Open(
      TableFormat format, const Files& files, const Columns& columns);

  const ColumnFieldsPtr& fields() const { return fields_; }
  const std::vector<Group>& groups() const { return groups_; }
  size_t file_count() const { return files_.size(); }
  const DataFile& file(size_t number) const { return *files_[number].data; }

  int64_t DecodedBytes(int64_t chunk, size_t part) const override;
  void ListReads(int64_t chunk, size_t part, ReadList& list) const override;
  absl::StatusOr<std::shared_ptr<const void>> Decode(
      int64_t chunk, size_t part, ChunkMemory& memory) const override;

 private:
  struct File {
    DataFilePtr data;
    // Files with the same columns share these.
    std::shared_ptr<const ArrowColumns> columns;
    std::vector<int64_t> group_rows;
    // By field, and then group. Empty for a column that it lacks.
    std::vector<std::vector<MirrorfeedArrowExtent>> extents;
    // Null if the footers of earlier files take much memory already.
    std::shared_ptr<const TableFile> kept;
  };
  struct Reopened {
    Mutex mutex;
    std::weak_ptr<const TableFile> file ABSL_GUARDED_BY(mutex);
  };

  RowGroups(TableFormat format, std::vector<File> files,
            ColumnFieldsPtr fields);

  static absl::StatusOr<std::vector<File>> OpenAll(TableFormat format,
                                                   const Files& files,
                                                   const Columns& columns,
                                                   Columns& selected);
  static absl::StatusOr<std::vector<ColumnField>> FieldsOfFiles(
      const std::vector<File>& files, const Columns& selected, bool are_named);
  absl::StatusOr<std::shared_ptr<const TableFile>> Opened(int64_t file) const;

  const TableFormat format_;
  const std::vector<File> files_;
  const ColumnFieldsPtr fields_;
  std::vector<Group> groups_;
  // By file. It stays open while a chunk of it is decoded.
  mutable std::vector<Reopened> reopened_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_ARROW_ROW_GROUPS_H_
