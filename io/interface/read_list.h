#ifndef MIRRORFEED_IO_INTERFACE_READ_LIST_H_
#define MIRRORFEED_IO_INTERFACE_READ_LIST_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "io/interface/chunk_store.h"
#include "io/interface/data_file.h"
#include "io/interface/mapped_file.h"
#include "io/interface/prefetch.h"

namespace mirrorfeed::internal {

class ReadScheduler;

// For a file whose size nobody has asked for: about that of a photograph.
inline constexpr int64_t kUsualFileBytes = int64_t{128} << 10;

// The parts of files that some rows will need. The files outlive it.
struct ReadList {
  template <typename File>
  struct Range {
    const File* file;
    int64_t offset;
    int64_t end;
  };

  struct Chunk {
    const ChunkStore* store;
    int64_t number;
    PartMask parts = {true};
    // These rows do not need it, but those that follow them will.
    bool is_for_later = false;
  };

  // `first` lies within `file`.
  void Add(const MappedFile& file, const std::byte* first, int64_t count) {
    Append(mapped, file, first - file.bytes().data(), count);
  }
  // For a file that is not addressable.
  void Add(const DataFile& file, int64_t offset, int64_t count) {
    Append(unmapped, file, offset, count);
  }
  void AddWhole(FoundFile file) {
    used_bytes += file.stamp ? file.stamp->size : kUsualFileBytes;
    whole_files.push_back(std::move(file));
  }

  // The one that will start it, with which a table may start more: reads that
  // serve later rows too. Null if the list is only a sample.
  ReadScheduler* scheduler = nullptr;
  std::vector<Range<MappedFile>> mapped = {};
  std::vector<Range<DataFile>> unmapped = {};
  std::vector<FoundFile> whole_files = {};
  // To be decoded. Whoever adds them adds to `used_bytes` too.
  std::vector<Chunk> chunks = {};
  // Reads that are under way, and that the rows need.
  std::vector<PrefetchPtr> started = {};
  // The rows' own.
  int64_t used_bytes = 0;
  // The rows are a block shuffle's window. It holds their reads while it needs
  // them, and the rows that follow them are not the next.
  bool is_window = false;
  // Long ranges of mapped files should go around the page cache.
  bool reads_directly = false;
  // Writing the rows would run a user's code, or a function that takes long.
  bool is_costly = false;

 private:
  template <typename File>
  void Append(std::vector<Range<File>>& ranges, const File& file,
              int64_t offset, int64_t count) {
    used_bytes += count;
    if (!ranges.empty() && ranges.back().file == &file &&
        ranges.back().offset <= offset && offset <= ranges.back().end) {
      ranges.back().end = std::max(ranges.back().end, offset + count);
    } else if (count > 0) {
      ranges.push_back({&file, offset, offset + count});
    }
  }
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_IO_INTERFACE_READ_LIST_H_
