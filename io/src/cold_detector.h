#ifndef MIRRORFEED_IO_SRC_COLD_DETECTOR_H_
#define MIRRORFEED_IO_SRC_COLD_DETECTOR_H_

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "io/interface/mapped_file.h"
#include "io/interface/read_list.h"

namespace mirrorfeed::internal {

// These run `work`, and return whether this thread needed storage for it.
// mincore() could not tell: to those who may not write a file, it reports all
// pages as cached.
bool FaultsNeedStorage(absl::FunctionRef<void()> work);
bool ReadsNeedStorage(absl::FunctionRef<void()> work);

// Decides whether a feed's local files are in the page cache. If so, reading
// ahead would only cost time. Record is for any thread, and the rest for one.
class ColdDetector {
 public:
  bool is_cold() const { return warm_lists_ < kListsToBeWarm; }

  // While it is not cold: whether to look at a few rows. That is so at first,
  // and when the process has read from a disk since.
  bool WantsProbe();

  void RecordCold() { warm_lists_ = 0; }
  // The rows of the last probe lay in no file.
  void RecordNoAnswer() { disk_reads_ = -1; }
  // A list of reads has been started, and counts as warm unless one is not.
  void RecordList() { ++warm_lists_; }

 private:
  // More than are ever under way at once.
  static constexpr int64_t kListsToBeWarm = 256;
  static constexpr std::chrono::milliseconds kShortestPause{2};

  std::atomic<int64_t> warm_lists_ = kListsToBeWarm;
  int64_t disk_reads_ = -1;
  std::chrono::steady_clock::time_point next_look_;
  std::chrono::milliseconds pause_ = kShortestPause;
};

struct Pages {
  MappedFilePtr file;
  std::span<const std::byte> bytes;
};

// Returns whether any was not in memory.
bool LoadPages(std::span<const Pages> parts);

// Looks at a few of its ranges and files.
bool IsCold(const ReadList& list);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_IO_SRC_COLD_DETECTOR_H_
