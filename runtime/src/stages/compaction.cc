#include "runtime/src/stages/compaction.h"

#include <algorithm>
#include <utility>

#include "base/interface/errors.h"
#include "base/interface/trace_scope.h"

namespace mirrorfeed::internal {
namespace {

void CompactPiece(Compaction::Piece& piece, MemoryPool& pool) {
  const TraceScope gathering(Meter::kGathering);
  std::vector<int64_t>& rows = piece.rows;
  std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
  piece.error = CatchExceptions([&] {
    return piece.table->Compact(RowOrder::List(rows.data(), std::ssize(rows)),
                                pool, piece.copies);
  });
}

}  // namespace

Compaction::Compaction(std::vector<Piece> pieces, MemoryPool& pool,
                       Executor& executor)
    : pieces_(std::move(pieces)),
      job_(std::make_shared<Job>(
          std::ssize(pieces_),
          [this, &pool](int64_t task) { CompactPiece(pieces_[task], pool); })) {
  executor.Share(job_, executor.threads());
}

Compaction::~Compaction() {
  job_->Cancel();
  job_->Finish();
}

std::span<const Compaction::Piece> Compaction::Finish() {
  if (!job_->done()) {
    const SharedWorkTimer helping;
    job_->Finish();
  }
  return pieces_;
}

}  // namespace mirrorfeed::internal
