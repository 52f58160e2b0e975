#include "formats/src/common/index_store.h"

#include <algorithm>
#include <chrono>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/interface/checksum.h"
#include "base/interface/errors.h"
#include "base/interface/mutex.h"
#include "base/interface/urls.h"
#include "base/interface/whole_file.h"
#include "io/interface/byte_stream.h"
#include "io/interface/file_lock.h"
#include "io/interface/for_each_file.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// Below this, reading through a local file is as quick as loading its index.
constexpr int64_t kSmallFile = int64_t{256} << 10;
// A larger index is mapped, so that a host's ranks share it.
constexpr int64_t kSmallIndex = int64_t{1} << 20;

// For another process's build. It may have been stopped.
std::chrono::milliseconds PatienceFor(int64_t file_bytes) {
  constexpr int64_t kSlowBytesPerSecond = 20'000'000;
  return std::chrono::seconds(10 + file_bytes / kSlowBytesPerSecond);
}

int ThreadsToIndex(const FilesToIndex& files) {
  constexpr int kMaxThreads = 16;
  const bool is_remote =
      std::ranges::any_of(files.files, IsUrl, &FoundFile::path);
  return is_remote
             ? kMaxThreads
             : std::clamp(static_cast<int>(std::thread::hardware_concurrency()),
                          2, kMaxThreads);
}

std::optional<RecordIndex> LoadFrom(const std::filesystem::path& path,
                                    const RecordIndex::Key& key) {
  absl::StatusOr<FilePtr> file = OpenFile(path);
  if (!file.ok()) return std::nullopt;
  const bool mmap = (*file)->size() > kSmallIndex;
  const absl::StatusOr<FileBytes> stored =
      MapFile(*std::move(file), path, mmap);
  return stored.ok() ? RecordIndex::Parse(*stored, key) : std::nullopt;
}

absl::StatusOr<RecordIndex> BuildRecordIndex(const RecordFiles& files,
                                             int64_t number,
                                             const RandomAccessFile& file) {
  RecordFile version = *files.files[number];
  version.stamp = file.stamp();
  const std::string& path = version.path;
  // A file of another format is refused now, and not at its first row.
  std::string head(std::min<int64_t>(file.size(), kHeadBytes), '\0');
  MF_RETURN_IF_ERROR(Annotate(path, ReadExactly(file, 0, head)));
  Records none(*MemoryPool::Unlimited());
  MF_RETURN_IF_ERROR(Annotate(path, files.parser->Split({head}, 0, none)));
  return RecordIndex::Build(files.With({std::make_shared<RecordFile>(version)}),
                            file.stamp());
}

}  // namespace

absl::StatusOr<IndexStore> IndexStore::For(
    const std::shared_ptr<const RecordFiles>& files) {
  FilesToIndex records = {
      .state_id = files->parser->state_id(),
      .options_id = files->parser->options_id(),
      .index_folder = files->index_folder,
      .build = [files](int64_t number, const RandomAccessFile& file) {
        return BuildRecordIndex(*files, number, file);
      }};
  for (const auto& file : files->files) records.files.push_back(file->found());
  return For(std::move(records));
}

absl::StatusOr<IndexStore> IndexStore::For(FilesToIndex files) {
  IndexStore store;
  store.files_ = std::move(files);
  if (!store.has_own_folder()) {
    MF_ASSIGN_OR_RETURN(store.cache_, CacheFolder::Get());
  }
  return store;
}

std::optional<RecordIndex> IndexStore::Load(
    const std::string& path, const RandomAccessFile& file) const {
  const absl::StatusOr<RecordIndex::Key> key = KeyOf(path, file);
  if (!key.ok()) return std::nullopt;
  const std::string name = NameOf(path);
  std::optional<RecordIndex> index;
  if (!folder().empty()) index = LoadFrom(folder() / name, *key);
  if (!index && IsUrl(files_.index_folder.native()))
    index = LoadFrom(files_.index_folder / name, *key);
  return index;
}

absl::Status IndexStore::ForEach(Keep keep, Taker take) const {
  const int64_t count = std::ssize(files_.files);
  if (keep == Keep::kOrFail && folder().empty())
    return FailedPrecondition(
        "indexes cannot be kept, since the cache is off; set index_folder");
  if (std::error_code error; has_own_folder() && count > 0) {
    std::filesystem::create_directories(folder(), error);
    if (error)
      return Annotate(
          folder().native(),
          absl::ErrnoToStatus(error.value(), "cannot make the folder"));
  }
  // First those that nobody else is building, and then the rest.
  std::vector<uint8_t> is_done(count);
  for (const bool waits : {false, true}) {
    MF_RETURN_IF_ERROR(
        ForEachFile(count, ThreadsToIndex(files_), [&](int64_t number) {
          if (is_done[number] != 0) return absl::OkStatus();
          MF_ASSIGN_OR_RETURN(const bool is_provided,
                              Provide(number, keep, waits, take));
          is_done[number] = is_provided ? 1 : 0;
          return absl::OkStatus();
        }));
  }
  return absl::OkStatus();
}

std::filesystem::path IndexStore::folder() const {
  if (has_own_folder()) return files_.index_folder;
  return cache_ != nullptr ? cache_->indexes() : "";
}

// One that is a URL is only read.
bool IndexStore::has_own_folder() const {
  return !files_.index_folder.empty() && !IsUrl(files_.index_folder.native());
}

// Files of one name in several folders may share a folder of indexes. It is
// hidden, so that no glob takes it for data.
std::string IndexStore::NameOf(const std::string& path) const {
  const std::string whole =
      IsUrl(path) ? CacheName(path)
                  : std::filesystem::absolute(path).lexically_normal().native();
  constexpr size_t kLongestName = 200;
  std::string name = whole.substr(whole.rfind('/') + 1, kLongestName);
  // It may become part of a URL.
  if (IsUrl(path))
    std::ranges::replace_if(
        name, [](char each) { return each == '#' || each == '%'; }, '_');
  return absl::StrFormat(".%s.%08x.index", name,
                         Checksum(whole, Checksum(files_.state_id)));
}

absl::StatusOr<RecordIndex::Key> IndexStore::KeyOf(
    const std::string& path, const RandomAccessFile& file) const {
  const uint32_t parser = Checksum(files_.state_id);
  const uint32_t options = Checksum(files_.options_id);
  if (IsUrl(path)) {
    if (file.stamp().version == 0)
      return FailedPrecondition(
          "its server tells no ETag or time, so a change would not show");
    return RecordIndex::Key{file.stamp(), parser, options};
  }
  // A file may be rewritten and get its old time back. A folder of indexes may
  // serve copies of the data, whose times of change differ.
  MF_ASSIGN_OR_RETURN(const uint64_t sample, file.Sample());
  const auto changed = static_cast<uint64_t>(
      files_.index_folder.empty() ? file.change_time() : 0);
  return RecordIndex::Key{file.stamp(), (sample << 32 | parser) ^ changed,
                          options};
}

absl::StatusOr<bool> IndexStore::Provide(int64_t number, Keep keep, bool waits,
                                         Taker take) const {
  const std::string& path = files_.files[number].path;
  MF_ASSIGN_OR_RETURN(const FilePtr file,
                      Annotate(path, OpenFile(files_.files[number])));
  const bool is_required = keep == Keep::kOrFail || has_own_folder();
  const bool is_kept =
      is_required ||
      (!folder().empty() && (file->size() >= kSmallFile || IsUrl(path)));
  std::optional<RecordIndex> index;
  if (is_kept || !files_.index_folder.empty()) index = Load(path, *file);
  if (!index && !is_kept) {
    MF_ASSIGN_OR_RETURN(index, files_.build(number, *file));
  } else if (!index) {
    const std::optional<FileLock> lock = FileLock::Acquire(
        folder() / ".lock", {Checksum(NameOf(path))},
        waits ? PatienceFor(file->size()) : std::chrono::milliseconds(0));
    if (!lock && !waits) return false;
    index = Load(path, *file);
    if (!index) {
      MF_ASSIGN_OR_RETURN(index, files_.build(number, *file));
      const absl::Status stored = Store(path, *file, *index);
      if (is_required) MF_RETURN_IF_ERROR(stored);
    }
  }
  MF_RETURN_IF_ERROR(take(number, file->stamp(), *std::move(index)));
  return true;
}

absl::Status IndexStore::Store(const std::string& path,
                               const RandomAccessFile& file,
                               const RecordIndex& index) const {
  MF_ASSIGN_OR_RETURN(const RecordIndex::Key key,
                      Annotate(path, KeyOf(path, file)));
  const std::string header = index.Header(key);
  const std::filesystem::path kept = folder() / NameOf(path);
  absl::Status status =
      FailedPrecondition(path,
                         ": the cache has no room for its index; set "
                         "index_folder, or see MIRRORFEED_CACHE_SIZE");
  const auto write = [&] {
    status =
        Annotate(kept.native(), WriteWholeFile(kept, {header, index.body()}));
  };
  if (has_own_folder()) {
    write();
  } else if (cache_ != nullptr) {
    cache_->Add(std::ssize(header) + std::ssize(index.body()),
                std::chrono::seconds(30), write);
  }
  return status;
}

absl::StatusOr<IndexSummary> IndexStore::KeepAll() const {
  IndexSummary summary = {.files = std::ssize(files_.files),
                          .folders = {folder()}};
  Mutex mutex;
  MF_RETURN_IF_ERROR(
      ForEach(Keep::kOrFail, [&](int64_t number, const FileStamp& /*stamp*/,
                                 const RecordIndex& index) {
        const MutexLock lock(mutex);
        summary.records += index.records();
        if (index.is_damaged())
          summary.damaged_files.push_back(Redact(files_.files[number].path));
        return absl::OkStatus();
      }));
  std::ranges::sort(summary.damaged_files);
  return summary;
}

absl::StatusOr<IndexSummary> KeepIndexes(const RecordFiles& files) {
  std::vector<std::shared_ptr<const RecordFile>> plain = files.files;
  std::erase_if(plain, [](const auto& file) {
    return file->compression != Compression::kNone;
  });
  IndexSummary summary;
  if (!plain.empty()) {
    MF_ASSIGN_OR_RETURN(const IndexStore store,
                        IndexStore::For(files.With(plain)));
    MF_ASSIGN_OR_RETURN(summary, store.KeepAll());
  }
  summary.compressed_files = std::ssize(files.files) - std::ssize(plain);
  return summary;
}

}  // namespace mirrorfeed::internal
