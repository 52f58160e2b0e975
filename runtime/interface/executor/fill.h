// The one routine that turns references into bytes.

#ifndef MIRRORFEED_RUNTIME_EXECUTOR_FILL_H_
#define MIRRORFEED_RUNTIME_EXECUTOR_FILL_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/mutex.h"
#include "io/interface/read_scheduler.h"
#include "runtime/interface/executor/executor.h"
#include "runtime/interface/tables/arena.h"
#include "runtime/interface/tables/block.h"
#include "runtime/interface/tables/table.h"

namespace mirrorfeed::internal {

// What a pipeline's functions ask of the threads that evaluate them.
struct Workload {
  // An element may take long whatever its size, as a user's callable may.
  bool costly = false;
  // Each element is written once, alone and in order, by the owner.
  bool in_order = false;
  // Neighbouring rows share work, so a task should write about so much.
  int64_t task_bytes = 0;

  // For elements that come from both.
  void Add(const Workload& other) {
    costly |= other.costly;
    task_bytes = std::max(task_bytes, other.task_bytes);
  }
};

// A list of writes, which run in parallel. The tables, row lists and memory
// that it is given must outlive it, or the next Clear. For one owner thread.
class Fill {
 public:
  // Rows `first` to `first + count` of an element, and where they go.
  struct Part {
    int64_t first;
    int64_t count;
    FieldPointers out;
  };

  // What failures of a write's rows are known by: `first`, and one more after
  // each `rows_each` rows, of which `offset` come before the write.
  struct Labels {
    int64_t first;
    int64_t rows_each = kUnbounded;
    int64_t offset = 0;
  };

  struct Failure {
    int64_t label;
    int64_t row;  // Its position in the write.
    absl::Status error;
    size_t piece;  // Which call of Add that was.
  };

  struct Options {
    Workload workload = {};
    std::stop_token stop = {};
    int64_t max_threads = kUnbounded;
    Priority priority = Priority::kNormal;
    // Writes fail with ResourceExhausted while the pool has less room.
    int64_t min_room = 0;
    // Called when all has been written or dropped, perhaps on a worker.
    std::function<void()> on_done = nullptr;
    // Reads the rows ahead, unless that is null or `prefetch` has them.
    ReadScheduler* reads = nullptr;
    PrefetchPtr prefetch = nullptr;
  };

  enum class OnFailure : uint8_t { kFindEarliest, kFindAll };

  explicit Fill(OnFailure on_failure) : on_failure_(on_failure) {}
  ~Fill() { Clear(); }

  // The writes that are added from now on go to the memory of this node.
  void set_numa_node(int node) { numa_node_ = node; }

  // Labels must not decrease from one write to the next.
  void Add(const Table& table, const RowOrder& rows, Outputs out,
           int64_t label) {
    Add(table, rows, out, Labels{label});
  }
  void Add(const Table& table, const RowOrder& rows, Outputs out,
           const Labels& labels);
  // For an element that cannot be split: writes it once, and deals out `parts`.
  void AddScattered(const Table& table, int64_t row, std::vector<Part> parts,
                    int64_t label);

  // Lets the workers begin. Nothing may be added afterwards.
  // Returns the job, since `on_done` may clear the fill at any time.
  std::shared_ptr<Job> Start(Executor& executor, Arena& arena, Options options);

  // Completes the writes, and returns the failures in order. Which are found
  // never depends on how the work was cut; all before the first are written.
  std::span<const Failure> Finish();

  // Abandons what has not begun, waits for the rest, and forgets everything.
  void Clear();

 private:
  struct Write {
    // The first row whose cost starts at `cost` or later.
    int64_t RowAt(int64_t cost) const;
    void ListReads(const RowOrder& some, ReadList& list) const;
    // Whether both those rows and their places follow on from its own.
    bool IsContinuedBy(const Table& next_table, const RowOrder& next_rows,
                       Outputs next_out) const;

    const Table* table;
    RowOrder rows;
    FieldPointers out;
    // If not empty, in place of `out`.
    std::vector<Part> parts;
    // Its first in `pieces_`, and how many it has.
    size_t first_piece;
    size_t piece_count;
    int numa_node;
    int64_t row_cost;
    int64_t start_cost;  // That of all the writes before.
  };

  // What one call of Add has asked for. Small steps are much quicker as one
  // write, so pieces that follow on from one another share one.
  struct Piece {
    Labels labels;
    int64_t first_row;  // In its write.
  };

  void Append(Write write, const Labels& labels);
  // Gives each write its place in the total cost, which tasks share equally.
  std::vector<Job::Partition> CutIntoTasks(const Workload& workload,
                                           int threads);
  // Null if the rows are in memory.
  PrefetchPtr StartReads(ReadScheduler& reads) const;
  void RunTask(int64_t task);
  // These return whether the task should go on.
  bool RunRows(const Write& write, int64_t first, int64_t end, Arena& arena);
  bool LocateFailure(const Write& write, int64_t first, int64_t end,
                     absl::Status error, Arena& arena);
  absl::Status Try(const Write& write, int64_t first, int64_t end,
                   Arena& arena);
  absl::Status StorageFailureBefore(const Write& write, int64_t row);
  static absl::Status Scatter(const Write& write, Arena& arena);
  std::span<const Piece>::iterator PieceAt(const Write& write,
                                           int64_t row) const;
  int64_t EndOfLabelAt(const Write& write, int64_t row) const;
  void Record(const Write& write, int64_t row, absl::Status error);

  const OnFailure on_failure_;
  std::vector<Write> writes_;
  std::vector<Piece> pieces_;
  int numa_node_ = kAnyNumaNode;
  int64_t task_cost_ = 0;
  bool in_order_ = false;

  MemoryPool* pool_ = nullptr;
  int64_t min_room_ = 0;
  std::stop_token stop_;
  std::shared_ptr<Job> job_;
  // The job owns it until its tasks are done.
  const Prefetch* prefetch_ = nullptr;
  std::atomic<bool> has_storage_failure_ = false;
  Mutex mutex_;
  Arena* arena_ ABSL_PT_GUARDED_BY(mutex_) = nullptr;
  std::vector<Failure> failures_ ABSL_GUARDED_BY(mutex_);
  // The earliest, with its write's first piece and its row.
  absl::Status storage_failure_ ABSL_GUARDED_BY(mutex_);
  std::pair<size_t, int64_t> storage_failure_place_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_EXECUTOR_FILL_H_
