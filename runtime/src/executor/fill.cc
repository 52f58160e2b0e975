#include "runtime/src/executor/fill.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/src/arithmetic.h"
#include "base/src/doing.h"
#include "base/src/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/src/tables/arena.h"
#include "runtime/src/tables/scratch.h"

namespace mirrorfeed::internal {
namespace {

// Large enough to hide a task's start, and small enough to end together.
constexpr int64_t kTaskBytes = int64_t{256} << 10;
// Costly elements may differ in cost, which more tasks even out.
constexpr int64_t kCostlyTasksPerThread = 4;

}  // namespace

void Fill::Add(const Table& table, const RowOrder& rows, Outputs out,
               int64_t label) {
  Append({.table = &table,
          .rows = rows,
          .out = {out.begin(), out.end()},
          .label = label});
}

void Fill::AddScattered(const Table& table, int64_t row,
                        std::vector<Part> parts, int64_t label) {
  Append({.table = &table,
          .rows = RowOrder::Run(row, 1),
          .parts = std::move(parts),
          .label = label});
}

void Fill::Append(Write write) {
  write.row_cost = std::max<int64_t>(write.table->layout().total_bytes(), 1);
  write.start_cost = total_cost_;
  total_cost_ += write.row_cost * write.rows.count;
  writes_.push_back(std::move(write));
}

void Fill::Start(Executor& executor, const Workload& workload, Arena& arena,
                 std::stop_token stop) {
  arena_ = &arena;
  stop_ = std::move(stop);
  in_order_ = workload.in_order;
  task_cost_ = kTaskBytes;
  if (workload.costly) {
    task_cost_ = std::clamp<int64_t>(
        total_cost_ / (kCostlyTasksPerThread * executor.threads()), 1,
        kTaskBytes);
  }
  job_ = std::make_shared<Job>(CeilDivide(total_cost_, task_cost_),
                               [this](int64_t task) { RunTask(task); });
  // A worker would take longer to wake than one cheap task takes.
  if (!in_order_ && (workload.costly || job_->tasks() > 1)) {
    executor.Share(job_, workload.most_threads);
  }
}

std::span<const Fill::Failure> Fill::Finish() {
  job_->Finish();
  std::ranges::sort(failures_, {}, [](const Failure& failure) {
    return std::pair(failure.label, failure.row);
  });
  return failures_;
}

void Fill::Clear() {
  if (job_ != nullptr) {
    job_->Cancel();
    job_->Finish();
    job_ = nullptr;
  }
  writes_.clear();
  failures_.clear();
  total_cost_ = 0;
}

// A task has the rows whose cost starts within its stretch of the total.
void Fill::RunTask(int64_t task) {
  const int64_t begin = task * task_cost_;
  const int64_t end = begin + task_cost_;
  Doing gathering(Meter::kGathering);
  Arena arena;  // The task's own, so that it needs no lock.
  auto write =
      std::ranges::upper_bound(writes_, begin, {}, &Write::start_cost) - 1;
  for (; write != writes_.end() && write->start_cost < end; ++write) {
    const auto row_at = [&](int64_t cost) {
      const int64_t within = std::max<int64_t>(cost - write->start_cost, 0);
      return std::min(CeilDivide(within, write->row_cost), write->rows.count);
    };
    const int64_t first = row_at(begin);
    const int64_t count = row_at(end) - first;
    if (!RunRows(*write, first, first + count, arena)) break;
    gathering.Count(count, count * write->row_cost);
  }
  if (arena.used() == 0) return;
  const std::lock_guard lock(mutex_);
  arena_->Adopt(arena);
}

bool Fill::RunRows(const Write& write, int64_t first, int64_t end,
                   Arena& arena) {
  if (first == end) return true;
  if (in_order_ && end - first > 1) {
    for (int64_t row = first; row < end; ++row) {
      if (!RunRows(write, row, row + 1, arena)) return false;
    }
    return true;
  }
  absl::Status error = Try(write, first, end, arena);
  if (error.ok()) return true;

  // Functions run over many rows in turn, so the error met first need not be
  // that of the earliest row. They are pure, so they can be asked again.
  bool located = false;
  for (int64_t row = first; row < end && end - first > 1; ++row) {
    absl::Status status = Try(write, row, row + 1, arena);
    if (status.ok()) continue;
    Record({write.label, row, std::move(status)});
    if (on_failure_ == OnFailure::kFindEarliest || stop_.stop_requested()) {
      return false;
    }
    located = true;
  }
  if (!located) Record({write.label, first, std::move(error)});
  return on_failure_ == OnFailure::kFindAll;
}

absl::Status Fill::Try(const Write& write, int64_t first, int64_t end,
                       Arena& arena) const {
  if (stop_.stop_requested()) return absl::CancelledError("cancelled");
  return CatchExceptions([&] {
    if (!write.parts.empty()) return Scatter(write, arena);
    return write.table->Write(write.rows.Slice(first, end - first),
                              write.table->layout().Advanced(write.out, first),
                              arena);
  });
}

absl::Status Fill::Scatter(const Write& write, Arena& arena) {
  const Layout& layout = write.table->layout();
  Scratch scratch;
  MF_ASSIGN_OR_RETURN(const FieldPointers whole,
                      scratch.TakeLike(write.parts[0].out, layout, 1));
  MF_RETURN_IF_ERROR(write.table->Write(write.rows, whole, arena));
  for (const Part& part : write.parts) {
    for (size_t field = 0; field < whole.size() && part.count > 0; ++field) {
      if (whole[field] == nullptr) continue;
      const int64_t row_bytes =
          layout.bytes(field) / layout.spec()[field].shape[0];
      std::memcpy(part.out[field], whole[field] + part.first * row_bytes,
                  part.count * row_bytes);
    }
  }
  return absl::OkStatus();
}

void Fill::Record(Failure failure) {
  const std::lock_guard lock(mutex_);
  failures_.push_back(std::move(failure));
}

}  // namespace mirrorfeed::internal
