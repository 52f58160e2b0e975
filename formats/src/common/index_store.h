#ifndef MIRRORFEED_FORMATS_SRC_COMMON_INDEX_STORE_H_
#define MIRRORFEED_FORMATS_SRC_COMMON_INDEX_STORE_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "formats/src/common/record_index.h"
#include "io/interface/cache_folder.h"
#include "mirrorfeed/indexes.h"

namespace mirrorfeed::internal {

// Files whose records are found in one way.
struct FilesToIndex {
  std::vector<FoundFile> files;
  // See RecordParser.
  std::string state_id;
  std::string options_id;
  // See RecordOptions.
  std::filesystem::path index_folder;
  // Reads through the file of that number. It is called on several threads.
  std::function<absl::StatusOr<RecordIndex>(int64_t, const RandomAccessFile&)>
      build;
};

// Keeps the indexes of some record files: in their `index_folder`, or else in
// the user's cache. Thread-safe. Errors name the file.
class IndexStore {
 public:
  static absl::StatusOr<IndexStore> For(
      const std::shared_ptr<const RecordFiles>& files);
  static absl::StatusOr<IndexStore> For(FilesToIndex files);

  // The index of an open file, if one is kept and up to date.
  std::optional<RecordIndex> Load(const std::string& path,
                                  const RandomAccessFile& file) const;

  enum class Keep : uint8_t {
    // Those that take longer to build than to load, if there is room.
    kIfWorthIt,
    kOrFail,
  };

  // Calls `take` with each file's number, its stamp and its index, on several
  // threads. It builds those that are missing. Other processes that keep their
  // indexes in the same place share that work.
  using Taker =
      absl::FunctionRef<absl::Status(int64_t, const FileStamp&, RecordIndex)>;
  absl::Status ForEach(Keep keep, Taker take) const;

  // Builds and keeps those that are missing.
  absl::StatusOr<IndexSummary> KeepAll() const;

  // Where new ones go; empty if nowhere.
  std::filesystem::path folder() const;

 private:
  bool has_own_folder() const;
  std::string NameOf(const std::string& path) const;
  absl::StatusOr<RecordIndex::Key> KeyOf(const std::string& path,
                                         const RandomAccessFile& file) const;
  // Returns false, unless it `waits`, if another process is building it.
  absl::StatusOr<bool> Provide(int64_t number, Keep keep, bool waits,
                               Taker take) const;
  absl::Status Store(const std::string& path, const RandomAccessFile& file,
                     const RecordIndex& index) const;

  FilesToIndex files_;
  // May be null.
  std::shared_ptr<const CacheFolder> cache_;
};

// See Stage::index_builder.
absl::StatusOr<IndexSummary> KeepIndexes(const RecordFiles& files);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_COMMON_INDEX_STORE_H_
