#include "runtime/interface/executor/fill.h"

#include <algorithm>
#include <cassert>
#include <cstring>
#include <memory>
#include <span>
#include <stop_token>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/mutex.h"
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

bool Fill::Write::IsContinuedBy(const Table& next_table,
                                const RowOrder& next_rows,
                                Outputs next_out) const {
  if (table != &next_table || !parts.empty() || !rows.permutation.empty() ||
      !next_rows.permutation.empty() || rows.list != next_rows.list ||
      rows.positions.step != next_rows.positions.step ||
      rows.positions[rows.count] != next_rows.positions.start)
    return false;
  for (size_t field = 0; field < out.size(); ++field) {
    const int64_t bytes =
        out[field] != nullptr ? rows.count * table->layout().bytes(field) : 0;
    if (next_out[field] != out[field] + bytes) return false;
  }
  return true;
}

void Fill::Add(const Table& table, const RowOrder& rows, Outputs out,
               int64_t label) {
  assert(job_ == nullptr && (pieces_.empty() || pieces_.back().label <= label));
  if (writes_.empty() || writes_.back().numa_node != numa_node_ ||
      !writes_.back().IsContinuedBy(table, rows, out))
    return Append(
        {.table = &table, .rows = rows, .out = {out.begin(), out.end()}},
        label);
  Write& last = writes_.back();
  pieces_.push_back({label, last.rows.count});
  ++last.piece_count;
  last.rows.count += rows.count;
}

void Fill::AddScattered(const Table& table, int64_t row,
                        std::vector<Part> parts, int64_t label) {
  Append({.table = &table,
          .rows = RowOrder::Run(row, 1),
          .parts = std::move(parts)},
         label);
}

void Fill::Append(Write write, int64_t label) {
  write.first_piece = pieces_.size();
  write.piece_count = 1;
  write.numa_node = numa_node_;
  write.row_cost = std::max<int64_t>(write.table->layout().total_bytes(), 1);
  pieces_.push_back({label, 0});
  writes_.push_back(std::move(write));
}

std::vector<Job::Partition> Fill::CutIntoTasks(bool is_costly, int threads) {
  task_cost_ = kTaskBytes;
  if (is_costly) {
    int64_t total = 0;
    for (const Write& write : writes_)
      total += write.row_cost * write.rows.count;
    task_cost_ = std::clamp<int64_t>(total / (kCostlyTasksPerThread * threads),
                                     1, kTaskBytes);
  }
  if (!in_order_ && !std::ranges::is_sorted(writes_, {}, &Write::numa_node)) {
    std::ranges::sort(writes_, {}, [](const Write& write) {
      return std::pair(write.numa_node, write.first_piece);
    });
  }

  // A costly row may be just 8 bytes that point to its values, so beside those
  // the start of a write counts for nothing.
  const int64_t write_cost = is_costly ? 0 : kWriteBytes;
  std::vector<Job::Partition> partitions;
  int64_t cost = 0;
  for (auto write = writes_.begin(); write != writes_.end();) {
    const int node = write->numa_node;
    const int64_t start = cost;
    for (; write != writes_.end() && (in_order_ || write->numa_node == node);
         ++write) {
      write->start_cost = cost;
      cost += write->row_cost * write->rows.count + write_cost;
    }
    cost = RoundUp(cost, task_cost_);
    partitions.push_back({(cost - start) / task_cost_, node});
  }
  return partitions;
}

std::shared_ptr<Job> Fill::Start(Executor& executor, Arena& arena,
                                 Options options) {
  const Workload& workload = options.workload;
  pool_ = &arena.pool();
  arena_ = &arena;
  min_room_ = options.min_room;
  stop_ = std::move(options.stop);
  in_order_ = workload.in_order;

  std::shared_ptr<Job> job = job_ = std::make_shared<Job>(
      CutIntoTasks(workload.costly, executor.threads()),
      [this](int64_t task) { RunTask(task); }, options.on_done);
  if (job->tasks() == 0 && options.on_done != nullptr) options.on_done();
  // A worker would take longer to wake than one cheap task takes.
  if (!workload.in_order && (workload.costly || job->tasks() > 1))
    executor.Share(job, options.max_threads, options.priority);
  return job;
}

std::span<const Fill::Failure> Fill::Finish() {
  if (job_ != nullptr) job_->Finish();
  const MutexLock lock(mutex_);
  std::ranges::sort(failures_, {}, [](const Failure& failure) {
    return std::pair(failure.piece, failure.row);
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
  pieces_.clear();
  numa_node_ = kAnyNumaNode;
  const MutexLock lock(mutex_);
  failures_.clear();
}

// A task has the rows whose cost starts within its part of the total.
void Fill::RunTask(int64_t task) {
  const int64_t begin = task * task_cost_;
  const int64_t end = begin + task_cost_;
  TraceScope gathering(Meter::kGathering);
  Arena arena(*pool_);  // The task's own, so that it needs no lock.
  auto write =
      std::ranges::upper_bound(writes_, begin, {}, &Write::start_cost) - 1;
  for (; write != writes_.end() && write->start_cost < end; ++write) {
    const int64_t first = write->RowAt(begin);
    const int64_t count = write->RowAt(end) - first;
    if (!RunRows(*write, first, first + count, arena)) break;
    gathering.Count(count, count * write->row_cost);
  }
  if (arena.used() == 0) return;
  const MutexLock lock(mutex_);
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
  return error.ok() ||
         LocateFailure(write, first, end, std::move(error), arena);
}

// Functions run over many rows in turn, so the error met first need not be that
// of the earliest row. They are pure, so they can be asked again: for each
// piece, and then for each row of a piece that fails.
bool Fill::LocateFailure(const Write& write, int64_t first, int64_t end,
                         absl::Status error, Arena& arena) {
  const bool has_pieces = EndOfPieceAt(write, first) < end;
  bool located = false;
  for (int64_t row = first, next = 0; row < end && end - first > 1;
       row = next) {
    next = has_pieces ? std::min(EndOfPieceAt(write, row), end) : row + 1;
    absl::Status status = Try(write, row, next, arena);
    if (status.ok()) continue;
    if (!LocateFailure(write, row, next, std::move(status), arena))
      return false;
    located = true;
  }
  if (!located) Record(write, first, std::move(error));
  return on_failure_ == OnFailure::kFindAll && !stop_.stop_requested();
}

absl::Status Fill::Try(const Write& write, int64_t first, int64_t end,
                       Arena& arena) const {
  if (stop_.stop_requested()) return absl::CancelledError("cancelled");
  if (min_room_ > 0 && pool_->room() < min_room_)
    return absl::ResourceExhaustedError("no room to work ahead");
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

std::span<const Fill::Piece>::iterator Fill::PieceAt(const Write& write,
                                                     int64_t row) const {
  const auto own =
      std::span(pieces_).subspan(write.first_piece, write.piece_count);
  return std::ranges::upper_bound(own, row, {}, &Piece::first_row) - 1;
}

int64_t Fill::EndOfPieceAt(const Write& write, int64_t row) const {
  const auto piece = PieceAt(write, row);
  const bool is_last =
      &*piece == &pieces_[write.first_piece + write.piece_count - 1];
  return is_last ? write.rows.count : piece[1].first_row;
}

void Fill::Record(const Write& write, int64_t row, absl::Status error) {
  const Piece& piece = *PieceAt(write, row);
  const MutexLock lock(mutex_);
  failures_.push_back({piece.label, row - piece.first_row, std::move(error),
                       static_cast<size_t>(&piece - pieces_.data())});
}

}  // namespace mirrorfeed::internal
