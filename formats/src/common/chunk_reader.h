#ifndef MIRRORFEED_FORMATS_COMMON_CHUNK_READER_H_
#define MIRRORFEED_FORMATS_COMMON_CHUNK_READER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/memory_pool.h"
#include "formats/src/common/record_parser.h"
#include "formats/src/common/record_table.h"
#include "io/interface/byte_stream.h"

namespace mirrorfeed::internal {

// Files of one format, to be read in turn.
struct RecordFiles {
  std::shared_ptr<const RecordParser> parser;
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

// The memory that a reader draws on.
struct StreamMemory {
  // What one reader should hold between reads. All of them together get about
  // half of the budget.
  int64_t share() const { return pool->limit() / 2 / open_streams; }

  std::shared_ptr<MemoryPool> pool = MemoryPool::Unlimited();
  // How many readers may be open at once.
  int64_t open_streams = 1;
};

// Reads chunk after chunk. For one thread at a time.
class ChunkReader {
 public:
  ChunkReader(std::shared_ptr<const RecordFiles> files, FilePlace start,
              StreamMemory memory)
      : files_(std::move(files)), memory_(std::move(memory)), place_(start) {}

  const MemoryPool& pool() const { return *memory_.pool; }
  bool has_ended() const { return place_.file >= std::ssize(files_->files); }

  // It must not have ended. It throws nothing.
  Chunk Read();

 private:
  struct OpenStream {
    OpenStream(const RecordFile& file, int64_t offset,
               const StreamMemory& memory);

    ByteStream bytes;
    Charge overhead;
    // What has been read from `place_` on, but is in no chunk yet.
    Buffer unconsumed;
    // Whether that may hold whole records, as the last chunk was full.
    bool has_more_records = false;
    // How the last read ended.
    absl::Status status;
    bool is_at_end = false;
  };

  // Returns whether the file has ended.
  absl::StatusOr<bool> ReadInto(RecordTable& table);
  // Fills `buffer` with the unconsumed bytes, and those that follow.
  absl::StatusOr<Window> NextWindow(Buffer& buffer);
  absl::Status DescribeError(const absl::Status& error, int64_t offset) const;

  const std::shared_ptr<const RecordFiles> files_;
  const StreamMemory memory_;
  FilePlace place_;
  std::optional<OpenStream> stream_;
  int64_t chunk_bytes_ = 0;
  int64_t last_record_bytes_ = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_COMMON_CHUNK_READER_H_
