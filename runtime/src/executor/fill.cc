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
#include "base/interface/buffer.h"
#include "base/interface/errors.h"
#include "base/interface/mutex.h"
#include "base/interface/stop_scope.h"
#include "base/interface/trace_scope.h"
#include "kernels/interface/float_mode.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/arena.h"
#include "runtime/interface/tables/scratch.h"

namespace mirrorfeed::internal {
namespace {

// Large enough to hide a task's start, and small enough to end together.
constexpr int64_t kTaskBytes = int64_t{256} << 10;
// Few threads still end together with larger ones.
constexpr int64_t kMaxTaskBytes = int64_t{1} << 20;
constexpr int64_t kQuickTasksPerThread = 2;
// What could be copied in the time that a write takes to start.
constexpr int64_t kWriteBytes = int64_t{3} << 10;
// Costly elements may differ in cost, which more tasks even out.
constexpr int64_t kCostlyTasksPerThread = 4;

}  // namespace

int64_t Fill::Write::RowAt(int64_t cost) const {
  return std::min(CeilDivide(std::max<int64_t>(cost - start_cost, 0), row_cost),
                  rows.count);
}

void Fill::Write::ListReads(const RowOrder& some, ReadList& list) const {
  table->ListReads(some, FieldsOf(parts.empty() ? out : parts[0].out), list);
}

bool Fill::Write::IsContinuedBy(const Table& next_table,
                                const RowOrder& next_rows,
                                Outputs next_out) const {
  if (table != &next_table || !parts.empty() ||
      rows.permutation != next_rows.permutation ||
      rows.permuted_rows != next_rows.permuted_rows ||
      rows.list != next_rows.list ||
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
               const Labels& labels) {
  assert(job_ == nullptr);
  if (writes_.empty() || writes_.back().numa_node != numa_node_ ||
      !writes_.back().IsContinuedBy(table, rows, out))
    return Append(
        {.table = &table, .rows = rows, .out = {out.begin(), out.end()}},
        labels);
  Write& last = writes_.back();
  pieces_.push_back({labels, last.rows.count});
  ++last.piece_count;
  last.rows.count += rows.count;
}

void Fill::AddScattered(const Table& table, int64_t row,
                        std::vector<Part> parts, int64_t label) {
  Append({.table = &table,
          .rows = RowOrder::Run(row, 1),
          .parts = std::move(parts)},
         {label});
}

void Fill::Append(Write write, const Labels& labels) {
  write.first_piece = pieces_.size();
  write.piece_count = 1;
  write.numa_node = numa_node_;
  write.row_cost = std::max<int64_t>(write.table->layout().total_bytes(), 1);
  pieces_.push_back({labels, 0});
  writes_.push_back(std::move(write));
}

std::vector<Job::Partition> Fill::CutIntoTasks(const Workload& workload,
                                               int threads) {
  // A costly row may be just 8 bytes that point to its values, so beside those
  // the start of a write counts for nothing.
  const int64_t write_cost = workload.costly ? 0 : kWriteBytes;
  int64_t total = 0;
  for (const Write& write : writes_)
    total += write.row_cost * write.rows.count + write_cost;
  if (!workload.costly) {
    task_cost_ = std::clamp(
        RoundUp(CeilDivide(total, kQuickTasksPerThread * threads), kAlignment),
        kTaskBytes, kMaxTaskBytes);
  } else {
    task_cost_ = std::clamp<int64_t>(total / (kCostlyTasksPerThread * threads),
                                     1, kTaskBytes);
    task_cost_ =
        std::max(task_cost_, std::min(workload.task_bytes, total / threads));
  }
  if (!in_order_ && !std::ranges::is_sorted(writes_, {}, &Write::numa_node)) {
    std::ranges::sort(writes_, {}, [](const Write& write) {
      return std::pair(write.numa_node, write.first_piece);
    });
  }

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

PrefetchPtr Fill::StartReads(ReadScheduler& reads) const {
  const auto list_some = [this](ReadList& sample) {
    constexpr int64_t kSome = 4;
    const int64_t writes = std::ssize(writes_);
    for (int64_t i = 0; i < writes; i += CeilDivide(writes, kSome)) {
      const RowOrder& rows = writes_[i].rows;
      const int64_t count =
          std::min(rows.count, kSome * kSome / std::min(writes, kSome));
      if (count > 0)
        writes_[i].ListReads(rows.Slice(0, count, rows.count / count), sample);
    }
  };
  if (writes_.empty() || !reads.Probe(list_some)) return nullptr;
  ReadList list = {.scheduler = &reads};
  for (const Write& write : writes_) write.ListReads(write.rows, list);
  return reads.Start(std::move(list));
}

std::shared_ptr<Job> Fill::Start(Executor& executor, Arena& arena,
                                 Options options) {
  const Workload& workload = options.workload;
  pool_ = &arena.pool();
  arena_ = &arena;
  min_room_ = options.min_room;
  stop_ = std::move(options.stop);
  in_order_ = workload.in_order;

  const PrefetchPtr prefetch =
      options.prefetch != nullptr || options.reads == nullptr
          ? std::move(options.prefetch)
          : StartReads(*options.reads);
  prefetch_ = prefetch.get();
  if (prefetch != nullptr) {
    // Its memory is free for later reads long before the fill is cleared.
    options.on_done = [held = prefetch,
                       then = std::move(options.on_done)]() mutable {
      held = nullptr;
      if (then != nullptr) then();
    };
  }

  std::shared_ptr<Job> job = job_ = std::make_shared<Job>(
      CutIntoTasks(workload, executor.threads()),
      [this](int64_t task) { RunTask(task); }, options.on_done);
  if (job->tasks() == 0 && options.on_done != nullptr) options.on_done();
  // A worker would take longer to wake than one cheap task takes.
  if (workload.in_order || (!workload.costly && job->tasks() <= 1)) return job;
  const auto share = [&executor, threads = options.max_threads,
                      priority =
                          options.priority](std::shared_ptr<Job> shared) {
    if (shared != nullptr) executor.Share(std::move(shared), threads, priority);
  };
  if (prefetch == nullptr || prefetch->is_done()) {
    share(job);
  } else {
    // Workers must not wait for storage, as other feeds need them too.
    options.reads->WhenDone(
        prefetch, stop_,
        [share, weak = std::weak_ptr(job)] { share(weak.lock()); });
  }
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
  has_storage_failure_ = false;
  const MutexLock lock(mutex_);
  failures_.clear();
}

// A task has the rows whose cost starts within its part of the total.
void Fill::RunTask(int64_t task) {
  const int64_t begin = task * task_cost_;
  const int64_t end = begin + task_cost_;
  TraceScope gathering(Meter::kGathering);
  const DefaultFloatMode float_mode;
  const StopScope stoppable(stop_);
  const PrefetchScope prefetched(prefetch_);
  if (prefetch_ != nullptr) prefetch_->AwaitPages();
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
// label, and then for each row of a label that fails.
bool Fill::LocateFailure(const Write& write, int64_t first, int64_t end,
                         absl::Status error, Arena& arena) {
  const bool has_labels = EndOfLabelAt(write, first) < end;
  bool located = false;
  for (int64_t row = first, next = 0; row < end && end - first > 1;
       row = next) {
    next = has_labels ? std::min(EndOfLabelAt(write, row), end) : row + 1;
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
                       Arena& arena) {
  if (has_storage_failure_)
    MF_RETURN_IF_ERROR(StorageFailureBefore(write, first));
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

// Each later row could take a whole time limit to fail too, and none of them
// will be delivered.
absl::Status Fill::StorageFailureBefore(const Write& write, int64_t row) {
  const MutexLock lock(mutex_);
  return std::pair(write.first_piece, row) > storage_failure_place_
             ? storage_failure_
             : absl::OkStatus();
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

int64_t Fill::EndOfLabelAt(const Write& write, int64_t row) const {
  const auto piece = PieceAt(write, row);
  const bool is_last =
      &*piece == &pieces_[write.first_piece + write.piece_count - 1];
  const Labels& labels = piece->labels;
  const int64_t done = labels.offset + row - piece->first_row;
  return row + std::min((is_last ? write.rows.count : piece[1].first_row) - row,
                        labels.rows_each - done % labels.rows_each);
}

void Fill::Record(const Write& write, int64_t row, absl::Status error) {
  const Piece& piece = *PieceAt(write, row);
  const MutexLock lock(mutex_);
  if (const std::pair place(write.first_piece, row);
      IsStorageFailure(error) &&
      (!has_storage_failure_ || place < storage_failure_place_)) {
    storage_failure_ = error;
    storage_failure_place_ = place;
    has_storage_failure_ = true;
  }
  const Labels& labels = piece.labels;
  const int64_t position = row - piece.first_row;
  failures_.push_back(
      {labels.first + (labels.offset + position) / labels.rows_each, position,
       std::move(error), static_cast<size_t>(&piece - pieces_.data())});
}

}  // namespace mirrorfeed::internal
