#include "strategy/src/delivery/step_queue.h"

#include <algorithm>
#include <iterator>
#include <span>
#include <utility>

#include "base/interface/arithmetic.h"
#include "base/interface/trace_scope.h"
#include "runtime/interface/graph/skipped.h"
#include "runtime/interface/tables/specs.h"

namespace mirrorfeed::internal {
namespace {

// The reads of one range are joined. Together, these keep an object store's
// connections busy, and a disk's queue full.
constexpr size_t kRangesAhead = 6;
constexpr int64_t kBytesPerRange = int64_t{8} << 20;
constexpr int64_t kPlacesPerRange = 512;
constexpr int64_t kMaxStepsPerRange = 1024;

bool OrdersOnlyReferences(const Node& steps) {
  const Properties& properties = steps.properties();
  return properties.largest && !properties.has_side_effects &&
         !properties.may_block &&
         FindNodeOrInner(steps, [&](const Node& node) {
           // A map evaluates only what it makes the pipeline hold.
           return node.traits().evaluates == Evaluates::kRows &&
                  (node.stage()->map_steps() == nullptr ||
                   properties.holds_bytes);
         }) == nullptr;
}

// So that a state at any step of `range` knows the files that it has open.
void AddOpenSources(const Checkpoint& later, StepRange& range) {
  std::shared_ptr<const SourceChecksums>& open = range.start.open_sources;
  if (later.open_sources == nullptr || later.open_sources == open) return;
  auto both = std::make_shared<SourceChecksums>(*later.open_sources);
  if (open != nullptr) both->insert(open->begin(), open->end());
  open = std::move(both);
}

}  // namespace

StepQueue::StepQueue(const PhysicalPlan& plan,
                     std::unique_ptr<Sequencer> sequencer)
    : plan_(plan),
      reads_(*plan.reads),
      sequencer_(std::move(sequencer)),
      can_run_ahead_(OrdersOnlyReferences(*plan.steps)) {
  for (const Route& route : plan.routes)
    fields_.push_back(route.traits().resident_bytes == 0);
}

void StepQueue::Next(int64_t max_steps, StepRange& range) {
  const bool runs_ahead = can_run_ahead_ && reads_.is_active();
  if (queue_.empty() && !runs_ahead) return sequencer_->Next(max_steps, range);
  if (queue_.empty()) Push(max_steps);
  range = {.start = steps_taken_ == 0 ? queue_.front().start
                                      : queue_.front().After(steps_taken_)};
  ReadList reads;
  while (Pop(max_steps - range.elements.size(), range, reads)) {
    if (queue_.empty()) Push(max_steps - range.elements.size());
  }
  range.prefetch = reads.started.size() == 1 ? reads.started[0]
                                             : reads_.Start(std::move(reads));
  if (!range.error.ok() ||
      (range.ends_epoch && !plan_.options.prefetch_next_epoch))
    return;
  // Two at a time, so that the first steps are not held up.
  for (int left = 2; runs_ahead && left > 0 && CanGoOn(); --left)
    Push(max_steps);
}

absl::Status StepQueue::Seek(const Checkpoint& checkpoint,
                             std::stop_token stop) {
  queue_.clear();
  steps_taken_ = 0;
  steps_per_range_ = 1;
  sequencer_->set_stop(std::move(stop));
  return sequencer_->Seek(checkpoint);
}

bool StepQueue::CanGoOn() const {
  if (queue_.empty()) return true;
  const StepRange& last = queue_.back();
  return queue_.size() < kRangesAhead && last.error.ok() &&
         (!last.ends_epoch || plan_.options.prefetch_next_epoch) &&
         reads_.HasRoomFor(last.prefetch->held_bytes + last.bytes_made,
                           ReadScheduler::Need::kLater);
}

void StepQueue::Push(int64_t least_steps) {
  const int64_t steps = std::max(steps_per_range_, least_steps);
  StepRange range;
  sequencer_->Next(steps, range);
  ReadList list = {.scheduler = &reads_};
  ListOwnReads(range.elements, list);
  const int64_t bytes = list.used_bytes + range.bytes_made;
  range.prefetch = reads_.Start(std::move(list));
  const int64_t places = range.prefetch->places;
  // A small budget holds the queue too.
  const int64_t most_bytes =
      std::min(kBytesPerRange, plan_.budgets.memory->limit() / 32);
  if (2 * bytes <= most_bytes && 2 * places <= kPlacesPerRange) {
    steps_per_range_ = std::min(2 * steps, kMaxStepsPerRange);
  } else if (bytes > 2 * most_bytes || places > 2 * kPlacesPerRange) {
    steps_per_range_ = CeilDivide(steps, 2);
  }
  queue_.push_back(std::move(range));
}

void StepQueue::ListOwnReads(const Block& steps, ReadList& list) const {
  const TraceScope listing(Meter::kPlanning);
  Block rows;
  for (const Segment& segment : steps.segments()) {
    const Table& table = *segment.table;
    const absl::StatusOr<int64_t> count = SharedFirstDim(table.layout().spec());
    if (plan_.split.replicas == plan_.strategy->replicas() || !count.ok() ||
        !table.can_split() || plan_.counts_others_rows) {
      table.ListReads(segment.rows, fields_, list);
      continue;
    }
    const std::span<const int64_t> ends = plan_.ShareEndsOf(table);
    const int64_t first = plan_.split.ShareOf(0, *count, ends).first;
    const int64_t end =
        plan_.split.ShareOf(plan_.strategy->replicas(), *count, ends).first;
    rows.Clear();
    table.Split(segment.rows, rows);
    for (int64_t step = 0; step < segment.size(); ++step) {
      rows.ForEachPart(step * *count + first, end - first,
                       [&](const Segment& part, const RowOrder& own) {
                         part.table->ListReads(own, fields_, list);
                       });
    }
  }
}

bool StepQueue::Pop(int64_t count, StepRange& range, ReadList& reads) {
  StepRange& front = queue_.front();
  const int64_t length = std::min(count, front.elements.size() - steps_taken_);
  range.elements.Append(front.elements, steps_taken_, length);
  if (length > 0)
    range.bytes_made += front.bytes_made / front.elements.size() * length;
  if (!front.counts.empty())
    std::ranges::copy(std::span(front.counts).subspan(steps_taken_, length),
                      std::back_inserter(range.counts));
  AddOpenSources(front.start, range);
  reads.started.push_back(front.prefetch);
  steps_taken_ += length;
  range.end.reset();
  if (steps_taken_ < front.elements.size()) return false;
  AddSkipped(front.skipped, range.skipped);
  range.end = std::move(front.end);
  range.next_epoch = std::move(front.next_epoch);
  range.ends_epoch = front.ends_epoch;
  range.error = std::move(front.error);
  queue_.pop_front();
  steps_taken_ = 0;
  return length < count && !range.ends_epoch && range.error.ok();
}

}  // namespace mirrorfeed::internal
