// The one routine that turns references into bytes.

#ifndef MIRRORFEED_RUNTIME_EXECUTOR_FILL_H_
#define MIRRORFEED_RUNTIME_EXECUTOR_FILL_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "runtime/interface/executor/executor.h"
#include "runtime/interface/tables/arena.h"
#include "runtime/interface/tables/block.h"
#include "runtime/interface/tables/table.h"

namespace mirrorfeed::internal {

// What a pipeline's functions ask of the threads that evaluate them.
struct Workload {
  // An element may take long whatever its size, as a user's callable may.
  bool costly = false;
  int64_t max_threads = kUnbounded;
  // Each element is written once, alone and in order, by the owner.
  bool in_order = false;

  // For elements that come from both.
  void Add(const Workload& other) {
    costly |= other.costly;
    in_order |= other.in_order;
    max_threads = std::min(max_threads, other.max_threads);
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

  struct Failure {
    int64_t label;  // The write's.
    int64_t row;    // Its position in that write.
    absl::Status error;
  };

  enum class OnFailure : uint8_t { kFindEarliest, kFindAll };

  explicit Fill(OnFailure on_failure) : on_failure_(on_failure) {}
  ~Fill() { Clear(); }

  // Labels must not decrease from one write to the next.
  void Add(const Table& table, const RowOrder& rows, Outputs out,
           int64_t label);
  // For an element that cannot be split: writes it once, and deals out `parts`.
  void AddScattered(const Table& table, int64_t row, std::vector<Part> parts,
                    int64_t label);

  // Lets the workers begin. Nothing may be added afterwards.
  void Start(Executor& executor, const Workload& workload, Arena& arena,
             std::stop_token stop);
  Job& job() { return *job_; }

  // Completes the writes, and returns the failures in order. Which are found
  // never depends on how the work was cut; all before the first are written.
  std::span<const Failure> Finish();

  // Abandons what has not begun, waits for the rest, and forgets everything.
  void Clear();

 private:
  struct Write {
    // The first row whose cost starts at `cost` or later.
    int64_t RowAt(int64_t cost) const;
    // Whether both its rows and their places follow on from those.
    bool Continues(const Write& before) const;

    const Table* table;
    RowOrder rows;
    FieldPointers out;
    std::vector<Part> parts;  // If not empty, in place of `out`.
    int64_t label;
    int64_t row_cost;
    int64_t start_cost;  // That of all the writes before.
  };

  void Append(Write write);
  void RunTask(int64_t task);
  // Returns whether the task should go on.
  bool RunRows(const Write& write, int64_t first, int64_t end, Arena& arena);
  absl::Status Try(const Write& write, int64_t first, int64_t end,
                   Arena& arena) const;
  static absl::Status Scatter(const Write& write, Arena& arena);
  void Record(Failure failure);

  const OnFailure on_failure_;
  std::vector<Write> writes_;
  int64_t total_cost_ = 0;
  int64_t task_cost_ = 0;
  bool in_order_ = false;
  bool joins_ = false;
  Arena* arena_ = nullptr;
  std::stop_token stop_;
  std::shared_ptr<Job> job_;
  std::mutex mutex_;  // For `arena_` and `failures_`.
  std::vector<Failure> failures_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_EXECUTOR_FILL_H_
