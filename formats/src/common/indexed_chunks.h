#ifndef MIRRORFEED_FORMATS_SRC_COMMON_INDEXED_CHUNKS_H_
#define MIRRORFEED_FORMATS_SRC_COMMON_INDEXED_CHUNKS_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "base/interface/mutex.h"
#include "formats/src/common/chunk.h"
#include "io/interface/data_file.h"

namespace mirrorfeed::internal {

// The chunks of one file, found from its index alone. They are the records
// that a stream would give, but each is read only if it is written.
class IndexedChunks {
 public:
  // Null unless the file has an index that is worth using.
  static std::unique_ptr<IndexedChunks> Open(
      std::shared_ptr<const RecordFiles> one, const RandomAccessFile& file);

  FileStamp stamp() const { return file_->stamp(); }
  // The same from `start` on, which is within the file.
  std::unique_ptr<IndexedChunks> From(FilePlace start) const;

  // It must not have given the file's last.
  Chunk Next(bool is_cold);

 private:
  DataFilePtr file_;
  // The offsets of all its records, and where the last one ends.
  std::span<const int64_t> offsets_;
  // The next one, but for its size.
  Chunk next_;
};

// Opens a feed's streams by their indexes. It keeps the first files for later
// passes, since mapping their pages again takes as long as reading them.
// Thread-safe.
class IndexedStreams {
 public:
  // If it is null, a stream reads the file, and reports whatever is wrong.
  std::unique_ptr<IndexedChunks> Open(const RecordFiles& files,
                                      FilePlace start);

 private:
  Mutex mutex_;
  // By the parser's ids and the path.
  absl::flat_hash_map<std::string, std::shared_ptr<const IndexedChunks>> kept_
      ABSL_GUARDED_BY(mutex_);
  int64_t kept_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_COMMON_INDEXED_CHUNKS_H_
