// A dataset's steps, prepared ahead on a thread of the feed's own.
//
// One thread at a time may use a Feed, but any may call Cancel. It may outlive
// its strategy, and be destroyed on another thread than made it. In a child of
// fork() its calls give an error, and it can be destroyed.

#ifndef MIRRORFEED_FEED_H_
#define MIRRORFEED_FEED_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/parallel_ranks.h"
#include "mirrorfeed/placement.h"
#include "mirrorfeed/plan.h"
#include "mirrorfeed/profile.h"
#include "mirrorfeed/remainder.h"
#include "mirrorfeed/step.h"
#include "mirrorfeed/workers.h"

namespace mirrorfeed {

namespace internal {
struct Access;
struct FeedState;
}  // namespace internal

enum class Destination : uint8_t { kDevice, kHost, kBoth };

// How bytes reach a device. All paths give the same bytes.
enum class Path : uint8_t {
  // On a GPU, resident where the field allows it and fits, and otherwise
  // staged.
  // Host replicas are filled in place.
  kAuto,
  // Gathered into pinned memory, and copied.
  kStaged,
  // The source is uploaded once, and a kernel gathers from it. This ignores the
  // resident budget, and is an error if no field allows it.
  kResident,
};

// A built-in function for each replica's share of a batch.
struct ReplicaFunction {
  Function function;
  // As in MapOptions.
  std::optional<std::string> field = std::nullopt;
};

struct FeedOptions {
  Remainder remainder = Remainder::kKeep;

  // If set, an epoch is so many steps, and the data starts again when it ends.
  std::optional<int64_t> steps_per_epoch = std::nullopt;

  // By field. By default strings go to the host, as views, and all else to the
  // device. Strings that go to the device are their bytes and NAME.offsets.
  std::map<std::string, Destination> destinations = {};

  Path path = Path::kAuto;
  // The most bytes of source to keep on each device; by default a tenth of what
  // is free there.
  int64_t resident_budget = kAuto;

  // The buffers in the ring. By default at least 3, and one more than any
  // Prefetch asks for. Others take the place of those that the trainer keeps.
  int64_t slots = kAuto;
  // The most steps that share a slot, and so a copy. Never shows in results.
  int64_t steps_per_slot = kAuto;

  // Delivers each element whole, batch or not, to a strategy's only replica:
  // for data with no row axis. It needs one core, one worker, Remainder::kKeep
  // and no per-replica function.
  bool whole_elements = false;

  OptimizeOptions optimize = {};

  // With several workers.
  AutoShardPolicy auto_shard = AutoShardPolicy::kAuto;

  // These run in turn after the split and any padding, so that, say, a
  // transpose gives time-major shares. They take numbers, and their shapes must
  // follow from those that they are given.
  std::vector<ReplicaFunction> per_replica = {};

  // By field: which of a replica's cores holds which part of its share, after
  // those functions. Each is the text of an OpSharding, or a device such as
  // "/device:REPLICATED_CORE:1". A field that is not named is placed like the
  // one that it is made from, or else as "*" is, or is replicated. For "*", a
  // tuple has a leaf for each field.
  std::map<std::string, std::string> shardings = {};

  // Where to begin. The dataset takes over the seeds that were drawn there. It
  // may have another batch size, and other weights for a Blend.
  std::optional<Position> start = std::nullopt;

  // The most bytes that the feed allocates on the host, pinned or not. By
  // default, this worker's share of three quarters of the memory that the
  // machine and the cgroup allow.
  int64_t memory_budget = kAuto;
  // The most of those that are pinned; by default, any.
  int64_t pinned_budget = kAuto;
  // The most on each device; by default, half of what is free there.
  int64_t device_budget = kAuto;

  // Keeps the timeline of a Profile, in 24 MiB outside the budgets.
  bool trace = false;

  // Looks up where each row was read, for Replica::sources. It is slow.
  bool row_sources = false;

  // With false, an epoch is not begun until its first step is asked for. So the
  // trainer may change between epochs what its pure callables and readers see.
  bool prefetch_next_epoch = true;

  // The field of int32 segments, or a ragged one. Each replica then gets the
  // int32 tensor "cu_seqlens": 0, and then the end of each sequence in its
  // flattened rows. A sequence is a run of one segment in a row, padding too;
  // or a ragged row. See Replica::max_seqlen.
  std::string cu_seqlens = {};
  // A Slice of so many rows that starts at a multiple of this has cu_seqlens of
  // its own, as one that starts at row 0 always has.
  std::optional<int64_t> micro_batch_size = std::nullopt;

  // The field of targets, in which each value but `ignore_index` is a loss
  // token. See Replica::global_loss_tokens. In a cluster the workers must then
  // take the same steps, and Reset and Seek together, under DATA too.
  std::string loss_tokens = {};
  // By default that of the function which has made the field, or else -100.
  std::optional<int64_t> ignore_index = std::nullopt;

  // With StrategyOptions::context_parallel: how the second axis of these fields
  // is cut, before any per-replica function. By default they are all that have
  // rows of numbers, which must then have one length.
  ContextSplit context_split = ContextSplit::kZigzag;
  std::vector<std::string> context_fields = {};
};

class Feed {
 public:
  Feed(Feed&&) noexcept;
  Feed& operator=(Feed&&) noexcept;
  // Tells a generator to stop, then waits for the feed's thread.
  ~Feed();

  // The next step, or none at the end of an epoch; the call after that begins
  // the next epoch. After the good steps an error stays, until Reset or Seek.
  // Two errors do not stay: reaching the deadline, which names the stages at
  // work, and holding so many steps that the budgets have no room for another.
  absl::StatusOr<std::optional<Step>> Next(
      std::chrono::steady_clock::time_point deadline =
          std::chrono::steady_clock::time_point::max());

  // A range loop takes the rest of the current epoch, and holds one step at a
  // time unless that is moved away. A loop that is left at the epoch's last
  // step ends the epoch too; the feed's next call may wait to find that out.
  //
  // Check status() after it. An error that nobody has read is thrown by the
  // next begin(), as absl::BadStatusOrAccess; is returned by Reset or Seek; or
  // at last is printed by the destructor.
  class Iterator;
  Iterator begin();
  static std::default_sentinel_t end() { return {}; }
  // Says that a loop over Next has been left early, so that it is treated as a
  // range loop is: if that was at the epoch's last step, the epoch ends.
  void LeaveLoop();
  // What the last call of Next gave.
  absl::Status status() const;

  // That of the step that Next gives next.
  int64_t epoch() const;

  // Goes to the start of an epoch, as if all before it had run to their end. It
  // keeps its buffers, and steps that are held stay valid. Users'
  // stateful code that has no hooks cannot be wound back, and goes on from
  // wherever prefetching took it.
  absl::Status Reset(int64_t epoch);
  // Leaves out the next `steps` steps, or the rest of the epoch if that is
  // less. It works out their order, and reads only what that needs. Users'
  // code must be pure or have hooks, as for Seek. In a cluster, all workers
  // call it.
  absl::Status Skip(int64_t steps);
  // The place after what Next has given, whatever has been prefetched.
  Position position() const;

  // Goes to a position of any feed with the same dataset and seeds, whatever
  // its replicas and devices. Users' stateful code needs its state hooks.
  absl::Status Seek(const Position& position);

  // Makes Next return Cancelled, now and from now on.
  void Cancel();

  // What IgnoreErrors and Pack have left out since the feed began: before the
  // steps that it has given, and perhaps a few more. It changes as the feed is
  // used, and is valid until the feed is destroyed or assigned to.
  const Skipped& skipped() const;

  // Valid until the feed is destroyed or assigned to.
  const Plan& plan() const;

  // Where the time has gone since the last call, or else since the feed began.
  // The counters are always on.
  Profile TakeProfile();

 private:
  friend struct internal::Access;

  explicit Feed(std::unique_ptr<internal::FeedState> state);

  std::unique_ptr<internal::FeedState> state_;
};

class Feed::Iterator {
 public:
  using value_type = Step;
  using difference_type = std::ptrdiff_t;

  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): checked against end().
  Step& operator*() const { return *step_; }
  Iterator& operator++();
  void operator++(int) { ++*this; }
  bool operator==(std::default_sentinel_t /*end*/) const { return !step_; }

 private:
  friend class Feed;

  explicit Iterator(Feed& feed);

  Feed* feed_;
  std::shared_ptr<const void> loop_;  // The feed sees when this goes.
  mutable std::optional<Step> step_;
};

}  // namespace mirrorfeed

#endif  // MIRRORFEED_FEED_H_
