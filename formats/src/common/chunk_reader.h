#ifndef MIRRORFEED_FORMATS_COMMON_CHUNK_READER_H_
#define MIRRORFEED_FORMATS_COMMON_CHUNK_READER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "formats/src/common/record_format.h"
#include "formats/src/common/record_table.h"
#include "io/interface/byte_stream.h"

namespace mirrorfeed::internal {

// Files of one format, to be read in turn.
struct RecordFiles {
  std::shared_ptr<const RecordFormat> format;
  LayoutPtr layout;
  std::vector<std::shared_ptr<const RecordFile>> files;
};

// Where a record may start.
struct FilePlace {
  int64_t file = 0;
  int64_t offset = 0;
};

// Neighbouring records of one file, and perhaps then an error.
struct Chunk {
  int64_t size() const { return table != nullptr ? table->records.size() : 0; }

  int64_t file = 0;
  // In the first chunk that a reader has of the file, if that could be opened.
  std::optional<FileVersion> version;
  std::shared_ptr<const RecordTable> table;
  absl::Status error;
  // Where the error is, and where the next chunk starts.
  int64_t end = 0;
  FilePlace next;
};

// Reads chunk after chunk. For one thread at a time.
class ChunkReader {
 public:
  ChunkReader(std::shared_ptr<const RecordFiles> files, FilePlace start,
              std::shared_ptr<MemoryPool> pool)
      : files_(std::move(files)), pool_(std::move(pool)), place_(start) {}

  const MemoryPool& pool() const { return *pool_; }
  bool has_ended() const { return place_.file >= std::ssize(files_->files); }

  // It must not have ended. It throws nothing.
  Chunk Read();

 private:
  // Returns whether the file has ended.
  absl::StatusOr<bool> ReadInto(RecordTable& table);

  const std::shared_ptr<const RecordFiles> files_;
  const std::shared_ptr<MemoryPool> pool_;
  FilePlace place_;
  std::optional<ByteStream> stream_;
  std::string unconsumed_;  // What has been read from `place_` on.
  int64_t chunk_bytes_ = 0;
  int64_t last_record_bytes_ = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_COMMON_CHUNK_READER_H_
