#include "runtime/interface/executor/fill.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/trace_scope.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/arena.h"
#include "runtime/interface/tables/scratch.h"

namespace mirrorfeed::internal {
namespace {

// Large enough to hide a task's start, and small enough to end together.
constexpr int64_t kTaskBytes = int64_t{256} << 10;
// What could be copied in the time that a write takes to start.
constexpr int64_t kWriteBytes = int64_t{3} << 10;
// Costly elements may differ in cost, which more tasks even out.
constexpr int64_t kCostlyTasksPerThread = 4;

}  // namespace

int64_t Fill::Write::RowAt(int64_t cost) const {
  return std::min(CeilDivide(std::max<int64_t>(cost - start_cost, 0), row_cost),
                  rows.count);
}

bool Fill::Write::Continues(const Write& before) const {
  return table == before.table && parts.empty() && before.parts.empty() &&
         rows.permutation.empty() && before.rows.permutation.empty() &&
         rows.list == before.rows.list &&
         rows.positions.step == before.rows.positions.step &&
         rows.positions.start == before.rows.positions[before.rows.count] &&
         out == table->layout().Advanced(before.out, before.rows.count);
}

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
  total_cost_ += write.row_cost * write.rows.count + kWriteBytes;
  writes_.push_back(std::move(write));
}

void Fill::Start(Executor& executor, const Workload& workload, Arena& arena,
                 std::stop_token stop) {
  arena_ = &arena;
  stop_ = std::move(stop);
  in_order_ = workload.in_order;
  joins_ = !workload.in_order && !workload.costly;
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
    executor.Share(job_, workload.max_threads);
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
  TraceScope gathering(Meter::kGathering);
  Arena arena(arena_->pool());  // The task's own, so that it needs no lock.
  auto write =
      std::ranges::upper_bound(writes_, begin, {}, &Write::start_cost) - 1;
  const auto is_in_task = [&](auto each) {
    return each != writes_.end() && each->start_cost < end;
  };
  while (is_in_task(write)) {
    const int64_t first = write->RowAt(begin);
    int64_t joined_end = write->RowAt(end);
    auto next = write + 1;
    for (; joins_ && is_in_task(next) && next->Continues(next[-1]); ++next)
      joined_end += next->RowAt(end);
    // Small steps are much quicker as one write. A failure is sought in each.
    if (next == write + 1 || !Try(*write, first, joined_end, arena).ok()) {
      next = write + 1;
      joined_end = write->RowAt(end);
      if (!RunRows(*write, first, joined_end, arena)) break;
    }
    gathering.Count(joined_end - first, (joined_end - first) * write->row_cost);
    write = next;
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
  Scratch scratch(arena.pool());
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
