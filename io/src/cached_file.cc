// An object is cached as segments, each a sparse file: its pages, and then a
// checksum for each. A page counts only if its checksum is right, so a write
// that a kill, a power cut or a full disk has cut short is merely a miss.

#include "io/src/cached_file.h"

#include <fcntl.h>
#include <isa-l/crc64.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/trace_scope.h"
#include "io/interface/crc32c.h"
#include "io/interface/file_bytes.h"
#include "io/interface/file_lock.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

constexpr int64_t kSegmentPages = 64;
constexpr int64_t kSegmentBytes = kSegmentPages * kCachePageBytes;
constexpr int64_t kMaxFetchBytes = 8 * kSegmentBytes;
// For another process that is fetching the same pages.
constexpr std::chrono::seconds kPatience{2};
// For one that is evicting. The pages are then not kept.
constexpr std::chrono::milliseconds kPatienceToAdd{100};

uint64_t Crc64(std::string_view text, uint64_t before) {
  return crc64_ecma_refl(
      before, reinterpret_cast<const unsigned char*>(text.data()), text.size());
}

// Whole pages of an object, but for its last, and where their bytes go.
struct PageRun {
  int64_t count() const {
    return CeilDivide(std::ssize(bytes), kCachePageBytes);
  }
  PageRun Part(int64_t start, int64_t pages) const {
    const std::span<char> rest = bytes.subspan(start * kCachePageBytes);
    return {first + start,
            rest.first(std::min(pages * kCachePageBytes, std::ssize(rest)))};
  }
  // Calls `visit` with its part of each segment.
  template <typename Visitor>
  void ForEachSegment(Visitor visit) const {
    for (int64_t done = 0; done < count();) {
      const PageRun part =
          Part(done, kSegmentPages - (first + done) % kSegmentPages);
      visit(part);
      done += part.count();
    }
  }

  int64_t first;
  std::span<char> bytes;
};

class CachedFile final : public RandomAccessFile {
 public:
  CachedFile(FilePtr remote, std::string_view name,
             std::shared_ptr<const CacheFolder> folder)
      : RandomAccessFile(remote->stamp()),
        remote_(std::move(remote)),
        folder_(std::move(folder)),
        name_key_(Crc64(name, 0)),
        version_key_(Crc64(Concat(size(), " ", stamp().version), name.size())) {
  }

  absl::StatusOr<int64_t> Read(int64_t offset,
                               std::span<char> out) const override {
    const int64_t count =
        std::clamp<int64_t>(size() - offset, 0, std::ssize(out));
    for (int64_t done = 0; done < count; done += kMaxFetchBytes) {
      MF_RETURN_IF_ERROR(
          ReadPart(offset + done,
                   out.subspan(done, std::min(count - done, kMaxFetchBytes))));
    }
    return count;
  }

  absl::Status CheckUnchanged() const override {
    return remote_->CheckUnchanged();
  }

 private:
  using Checksums = std::array<uint32_t, kSegmentPages>;

  absl::Status ReadPart(int64_t offset, std::span<char> out) const {
    const int64_t start = offset - offset % kCachePageBytes;
    const int64_t end =
        std::min(RoundUp(offset + std::ssize(out), kCachePageBytes), size());
    if (end - start == std::ssize(out))
      return ReadPages({start / kCachePageBytes, out});
    MF_ASSIGN_OR_RETURN(const Buffer pages, AllocateHost(end - start));
    MF_RETURN_IF_ERROR(ReadPages(
        {start / kCachePageBytes, std::span(pages.as<char>(), end - start)}));
    std::memcpy(out.data(), pages.data() + (offset - start), out.size());
    return absl::OkStatus();
  }

  absl::Status ReadPages(const PageRun& wanted) const {
    PageRun missing = Load(wanted);
    if (missing.count() == 0) return absl::OkStatus();
    // A host's ranks fetch a page once. Neighbouring reads share their outer
    // pages, and must not wait for one another over those.
    const int64_t edge = missing.count() > 2 ? 1 : 0;
    const FileLock::Range range = {
        static_cast<int64_t>(name_key_ >> 2) + missing.first + edge,
        missing.count() - 2 * edge};
    const std::optional<FileLock> lock =
        FileLock::Acquire(folder_->data() / ".lock", range, kPatience);
    missing = Load(missing);
    if (missing.count() == 0) return absl::OkStatus();
    MF_RETURN_IF_ERROR(
        ReadExactly(*remote_, missing.first * kCachePageBytes, missing.bytes));
    missing.ForEachSegment([this](const PageRun& part) { Store(part); });
    return absl::OkStatus();
  }

  // Returns the pages from the first that is missing to the last.
  PageRun Load(const PageRun& wanted) const {
    TraceScope reading(Meter::kReading);
    int64_t first = wanted.count();
    int64_t end = 0;
    wanted.ForEachSegment([&](const PageRun& part) {
      const Checksums stored = LoadSegment(part);
      for (int64_t i = 0; i < part.count(); ++i) {
        if (stored[i] != 0 && stored[i] == ChecksumOf(part.Part(i, 1)))
          continue;
        first = std::min(first, part.first + i - wanted.first);
        end = part.first + i - wanted.first + 1;
      }
    });
    const PageRun missing =
        first < end ? wanted.Part(first, end - first) : wanted.Part(0, 0);
    reading.Count(0, std::ssize(wanted.bytes) - std::ssize(missing.bytes));
    return missing;
  }

  // Returns the checksums that are stored for those pages, or zeros.
  Checksums LoadSegment(const PageRun& part) const {
    const int file = open(PathOf(part).c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) return {};
    const absl::Cleanup close_file = [file] { close(file); };
    Checksums stored = {};
    if (pread(file, stored.data(), part.count() * sizeof(uint32_t),
              ChecksumOffset(part)) < 0 ||
        stored == Checksums() ||
        pread(file, part.bytes.data(), part.bytes.size(), DataOffset(part)) !=
            std::ssize(part.bytes))
      return {};
    // Eviction goes by this time.
    futimens(file, nullptr);
    return stored;
  }

  void Store(const PageRun& part) const {
    const std::string path = PathOf(part);
    int file = open(path.c_str(), O_WRONLY | O_CLOEXEC);
    const int64_t file_bytes = SegmentBytes(part) + sizeof(Checksums);
    // One that a kill has left empty does not count towards the limit yet.
    if (file < 0 || lseek(file, 0, SEEK_END) != file_bytes) {
      if (file >= 0) close(std::exchange(file, -1));
      folder_->Add(file_bytes, kPatienceToAdd, [&] {
        file = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC,
                    S_IRUSR | S_IWUSR);
        if (file >= 0 && ftruncate(file, file_bytes) != 0)
          close(std::exchange(file, -1));
      });
    }
    if (file < 0) return;
    const absl::Cleanup close_file = [file] { close(file); };
    Checksums checksums = {};
    for (int64_t i = 0; i < part.count(); ++i)
      checksums[i] = ChecksumOf(part.Part(i, 1));
    if (pwrite(file, part.bytes.data(), part.bytes.size(), DataOffset(part)) ==
        std::ssize(part.bytes)) {
      std::ignore =
          pwrite(file, checksums.data(), part.count() * sizeof(uint32_t),
                 ChecksumOffset(part));
    }
  }

  // Never 0. It holds for this page of this object only.
  uint32_t ChecksumOf(const PageRun& page) const {
    const uint32_t crc = UpdateCrc32c(
        static_cast<uint32_t>((name_key_ ^ version_key_) + page.first),
        {page.bytes.data(), page.bytes.size()});
    return std::max<uint32_t>(crc, 1);
  }

  // These take pages of one segment.
  std::string PathOf(const PageRun& part) const {
    return folder_->data() / absl::StrFormat("%016x%016x-%d", name_key_,
                                             version_key_,
                                             part.first / kSegmentPages);
  }
  int64_t SegmentBytes(const PageRun& part) const {
    return std::min(kSegmentBytes,
                    size() - part.first / kSegmentPages * kSegmentBytes);
  }
  static int64_t DataOffset(const PageRun& part) {
    return part.first % kSegmentPages * kCachePageBytes;
  }
  int64_t ChecksumOffset(const PageRun& part) const {
    return SegmentBytes(part) +
           part.first % kSegmentPages * int64_t{sizeof(uint32_t)};
  }

  const FilePtr remote_;
  const std::shared_ptr<const CacheFolder> folder_;
  const uint64_t name_key_;
  const uint64_t version_key_;
};

}  // namespace

FilePtr WithDiskCache(FilePtr remote, std::string_view name,
                      std::shared_ptr<const CacheFolder> folder) {
  return std::make_unique<CachedFile>(std::move(remote), name,
                                      std::move(folder));
}

}  // namespace mirrorfeed::internal
