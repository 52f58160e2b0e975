#ifndef MIRRORFEED_FORMATS_SRC_ARROW_ARROW_MODULE_H_
#define MIRRORFEED_FORMATS_SRC_ARROW_ARROW_MODULE_H_

#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "formats/src/arrow/arrow_abi.h"
#include "formats/src/arrow/arrow_types.h"
#include "io/interface/chunk_store.h"
#include "io/interface/data_file.h"

namespace mirrorfeed::internal {

// Loads the module when it is first called.
absl::StatusOr<const MirrorfeedArrowApi*> ArrowApi();

enum class TableFormat : uint8_t { kParquet, kIpc };

// As Spark and Hugging Face's save_to_disk name them, beside other files.
inline const char* TableFilesInFolder(TableFormat format) {
  return format == TableFormat::kParquet ? "*.parquet" : "data-*.arrow";
}

// A Parquet or Arrow file whose footer has been read. Thread-safe. Errors do
// not name it.
class TableFile {
 public:
  // One column of one group. It may point into the file's mapping.
  struct Batch {
    OwnedArrow<ArrowSchema> schema;
    OwnedArrow<ArrowArray> array;
  };

  // Any `columns` receives the file's.
  static absl::StatusOr<std::shared_ptr<const TableFile>> Open(
      TableFormat format, DataFilePtr data, ArrowColumns* columns);

  TableFile(const TableFile&) = delete;
  TableFile& operator=(const TableFile&) = delete;
  ~TableFile() { api_.close(&file_); }

  std::span<const int64_t> group_rows() const {
    return {file_.group_rows, static_cast<size_t>(file_.group_count)};
  }
  int64_t footer_bytes() const { return file_.footer_size; }

  // By group. `path` is of ArrowColumns.
  absl::StatusOr<std::vector<MirrorfeedArrowExtent>> Locate(
      std::span<const int32_t> path) const;
  absl::Status Read(int64_t group, std::span<const int32_t> path,
                    ChunkMemory& memory, Batch& out) const;

 private:
  TableFile(const MirrorfeedArrowApi& api, const MirrorfeedArrowFile& file,
            DataFilePtr data)
      : api_(api), file_(file), data_(std::move(data)) {}

  const MirrorfeedArrowApi& api_;
  const MirrorfeedArrowFile& file_;
  const DataFilePtr data_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_ARROW_ARROW_MODULE_H_
