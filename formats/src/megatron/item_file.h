#ifndef MIRRORFEED_FORMATS_MEGATRON_ITEM_FILE_H_
#define MIRRORFEED_FORMATS_MEGATRON_ITEM_FILE_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "io/interface/data_file.h"
#include "io/interface/mapped_file.h"
#include "io/interface/read_list.h"
#include "mirrorfeed/array.h"
#include "runtime/interface/tables/scratch.h"

namespace mirrorfeed::internal {

// A vector of numbers in a file, such as tokens. Thread-safe. Errors name the
// file. Items are counted from 0, and those that are asked for must exist.
class ItemFile {
 public:
  // `items` is what was found in `file`. Any damage is an error now.
  static absl::StatusOr<ItemFile> Of(const DataFilePtr& file,
                                     const absl::StatusOr<Array>& items);

  const DataFile& file() const { return *file_; }
  // Null unless the items lie in a mapping.
  const MappedFilePtr& mapped() const { return mapped_; }
  DType dtype() const { return dtype_; }
  int64_t width() const { return width_; }
  int64_t size() const { return size_; }

  // Where they are in memory, or null if they have to be read.
  const std::byte* Peek(int64_t first, int64_t count) const;
  // The same, or else a copy in `scratch`.
  absl::StatusOr<const std::byte*> Read(int64_t first, int64_t count,
                                        Scratch& scratch) const;
  void ListReads(int64_t first, int64_t count, ReadList& list) const;

 private:
  DataFilePtr file_;
  MappedFilePtr mapped_;
  DType dtype_ = DType::kInt32;
  int64_t width_ = 0;
  int64_t size_ = 0;
  std::shared_ptr<const void> owner_;
  const std::byte* base_ = nullptr;
  // In place of `base_`.
  int64_t file_offset_ = 0;
};

// As DataFile::Open, but its errors name the file.
absl::StatusOr<DataFilePtr> OpenDataFile(const FoundFile& file, bool mmap);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_MEGATRON_ITEM_FILE_H_
