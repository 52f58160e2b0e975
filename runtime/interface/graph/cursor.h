// A cursor runs a node. One thread drives all the cursors of a feed, and they
// handle references in blocks: no lock, and no virtual call for each row.

#ifndef MIRRORFEED_RUNTIME_GRAPH_CURSOR_H_
#define MIRRORFEED_RUNTIME_GRAPH_CURSOR_H_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <typeindex>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/memory_pool.h"
#include "io/interface/file_monitor.h"
#include "io/interface/read_scheduler.h"
#include "runtime/interface/executor/executor.h"
#include "runtime/interface/graph/node.h"
#include "runtime/interface/graph/open_sources.h"
#include "runtime/interface/graph/state.h"
#include "runtime/interface/tables/block.h"

namespace mirrorfeed::internal {

class CallLimit;

// How often a cursor can have been opened.
inline constexpr int64_t kMaxOpenings = int64_t{1} << 48;

struct RunContext {
  Executor* executor = nullptr;
  std::shared_ptr<MemoryPool> memory = MemoryPool::Unlimited();
  // Loops that may take long check this. A cursor that has been stopped is only
  // good for Restore.
  std::stop_token stop = {};
  // The most elements that a stage asks for at a time, where it has the choice.
  // It never shows in results.
  int64_t block_size = 65536;
  // No cursor reads ahead, so each stands where a run of one element at a time
  // would have it.
  bool reads_on_demand = false;
  // Mixed into the seeds of new cursors, so that each worker, branch and inner
  // pipeline gets different random numbers.
  uint64_t salt = 0;
  // How many cursors like those that are being made may be open at once, as in
  // an interleave. Each file stream sizes its buffers by this.
  int64_t open_streams = 1;
  // What has been left out since somebody last took this.
  Skipped skipped = {};
  // About how many bytes have been read or computed, so that reading ahead can
  // be bounded by them.
  int64_t bytes_made = 0;
  // The part of `bytes_made` that is still only in files, and holds no memory.
  int64_t bytes_unread = 0;
  std::shared_ptr<FileMonitor> files = std::make_shared<FileMonitor>();
  std::shared_ptr<ReadScheduler> reads =
      std::make_shared<ReadScheduler>(memory);
  // Most elements are other workers', so a stream should leave its records
  // unread where an index allows that.
  bool prefers_indexes = false;
  OpenSources sources = {};
  // Set while a cursor is read for elements that nobody has asked for yet.
  struct Speculation {
    std::chrono::steady_clock::time_point deadline;
    bool was_cut_short = false;
  };
  std::optional<Speculation> speculation = std::nullopt;
  // When reading ahead has not worked out, all cursors pause it, and for twice
  // as long each time.
  std::chrono::steady_clock::time_point speculation_resumes = {};
  std::chrono::seconds next_speculation_pause{30};
  std::map<std::string, std::shared_ptr<CallLimit>> call_limits = {};
  std::map<std::type_index, std::shared_ptr<void>> shared = {};

  // The one object of that type that all its cursors share, over all passes.
  template <typename T>
  std::shared_ptr<T> Shared() {
    std::shared_ptr<void>& object = shared[typeid(T)];
    if (object == nullptr) object = std::make_shared<T>();
    return std::static_pointer_cast<T>(object);
  }

  // For a cursor that is being made.
  uint64_t SourceId(const Node& node) const { return sources.IdOf(node, salt); }

  // As `block_size`, but fewer of elements that hold memory.
  int64_t MaxBlockSize(const Properties& input) const {
    constexpr int64_t kMaxHeld = 512;
    return input.holds_bytes ? std::min(block_size, kMaxHeld) : block_size;
  }

  // An error if a loop should end: at a request to stop, when reading ahead has
  // taken too long, or when a mapped file has changed, which may keep a filter
  // from ever finding a row.
  absl::Status CheckStop();

  // The one that all cursors of the stage with this label share, those of
  // inner pipelines too.
  std::shared_ptr<CallLimit> LimitFor(const std::string& label, int64_t calls);
};

// The salt for a cursor of `node` that is being made.
inline uint64_t SaltOf(const Node& node, const RunContext& context) {
  return context.salt +
         (static_cast<uint64_t>(node.properties().worker.value_or(-1) + 1)
          << 32);
}

// The number of elements produced, and the error that followed them, if any.
struct AdvanceResult {
  // There must have been no error so far.
  void Add(AdvanceResult later) {
    count += later.count;
    status = std::move(later.status);
  }

  // An error takes a position too, as an element that fails later would.
  int64_t positions() const { return count + (status.ok() ? 0 : 1); }

  int64_t count = 0;
  absl::Status status = absl::OkStatus();
};

// Produces `count` elements by calls of `advance`, each for at most
// `max_part()`. It stops at an error, or when a call gives fewer than asked.
AdvanceResult AdvanceInParts(int64_t count,
                             absl::FunctionRef<int64_t()> max_part,
                             absl::FunctionRef<AdvanceResult(int64_t)> advance);

// Whether an error leaves a cursor good only for Restore. After any other it
// goes on with what follows, as IgnoreErrors needs.
inline bool IsFatal(const absl::Status& error) {
  return absl::IsCancelled(error) || absl::IsResourceExhausted(error) ||
         absl::IsAborted(error) || IsStorageFailure(error);
}

class Cursor {
 public:
  virtual ~Cursor() = default;

  // Starts a pass. What a stage keeps between passes, such as how often it has
  // been opened, stays in its cursor.
  virtual void Open() = 0;

  // Moves past `count` elements, and appends them to `out` unless that is null.
  // Passes fewer only at an error or at the end, after which it passes none.
  //
  // A stage asks its input for exactly what `count` calls for one element would
  // have asked. That is why block sizes cannot show in results.
  virtual AdvanceResult Advance(int64_t count, Block* out) = 0;

  // Skips the rest of this pass, which must be finite. It only updates what
  // later passes depend on, such as a shuffle's seed. Only Open may follow, or
  // after an error, Drain again.
  virtual absl::Status Drain() = 0;

  // The position of this cursor and of its inputs.
  virtual void Save(State& state) const = 0;
  // After an error the cursor is only good for another Restore. It need not
  // return `state.status()`, but checks that before any work that may be long.
  virtual absl::Status Restore(StateReader& state) = 0;

  // If the pipeline's source is a blend: what that had taken of each input
  // before this cursor's last `unread` elements. Otherwise empty.
  virtual std::vector<int64_t> BlendInputCounts(int64_t /*unread*/) const {
    return {};
  }
};

// Appends elements that are about one in `one_in` of an input's. Where they are
// few, they let go of the others' bytes.
inline absl::Status AppendKept(const Block& kept, int64_t one_in,
                               const Properties& properties, MemoryPool& pool,
                               Block& out) {
  if (properties.holds_bytes && one_in >= 4)
    return out.AppendCompacted(kept, pool);
  out.Append(kept);
  return absl::OkStatus();
}

// Drain, for a stage that may end before its inputs do. How far they get may
// matter to later passes.
inline absl::Status DrainByRunning(Cursor& cursor,
                                   const Properties& properties) {
  return properties.remembers_passes
             ? cursor.Advance(kUnbounded, nullptr).status
             : absl::OkStatus();
}

// A cursor with one input. By default each call goes straight on to that.
class ChainedCursor : public Cursor {
 public:
  ChainedCursor(const Node& node, RunContext& context);
  // With a cursor that stands for that of the node's input.
  ChainedCursor(const Node& node, RunContext& context,
                std::unique_ptr<Cursor> input)
      : node_(node), context_(context), input_(std::move(input)) {}

  void Open() override;
  AdvanceResult Advance(int64_t count, Block* out) override;
  absl::Status Drain() override;
  void Save(State& state) const override;
  absl::Status Restore(StateReader& state) override;
  std::vector<int64_t> BlendInputCounts(int64_t unread) const override;

 protected:
  // A member that is saved and restored, and the most that it can be.
  struct Counter {
    int64_t* value;
    int64_t max = kMaxSavedCount;
  };
  void Track(std::initializer_list<Counter> counters) { counters_ = counters; }
  void SaveCounters(State& state) const;
  void RestoreCounters(StateReader& state);

  const Node& node() const { return node_; }
  RunContext& context() const { return context_; }
  Cursor& input() const { return *input_; }
  const Properties& input_properties() const {
    return node_.inputs()[0]->properties();
  }

 private:
  const Node& node_;
  RunContext& context_;
  std::unique_ptr<Cursor> input_;
  std::vector<Counter> counters_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_GRAPH_CURSOR_H_
