// What a feed does with a dataset, and why. Plain values.

#ifndef MIRRORFEED_PLAN_H_
#define MIRRORFEED_PLAN_H_

#include <cstdint>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "mirrorfeed/element.h"
#include "mirrorfeed/parallel_ranks.h"
#include "mirrorfeed/workers.h"

namespace mirrorfeed {

// The path that a field has come to take.
enum class RoutePath : uint8_t {
  // Host replicas read what was filled.
  kInPlace,
  // As in Path.
  kStaged,
  kResident,
  // It goes to no device.
  kHost,
};

// Such as "in place".
std::ostream& operator<<(std::ostream& out, RoutePath path);

struct Plan {
  struct Stage {
    std::string name;
    std::string arguments;
    ElementSpec element;
    int64_t cardinality = 0;
    // If it was given no seed. Giving it this one repeats the run.
    std::optional<int64_t> drawn_seed;
    // Its other inputs, and an example of the pipelines that it makes.
    std::vector<std::vector<Stage>> branches;
  };
  struct Route {
    std::string field;
    RoutePath path = RoutePath::kInPlace;
    std::string reason;
    // Its OpSharding, and whose that was if it is inherited.
    std::string sharding;
    std::string sharding_source;
  };
  struct Core {
    std::string device;
    // By field, its tile of the largest batch, such as "[0:2, 4:8]".
    std::map<std::string, std::string> tiles;
  };

  struct Share {
    std::string device;
    // Of the largest batch, if that is known.
    std::optional<int64_t> rows;
    // Empty if it has just one.
    std::vector<Core> cores;
  };

  struct Sharding {
    int64_t workers = 1;
    int64_t worker_index = 0;
    // Never kAuto.
    AutoShardPolicy policy = AutoShardPolicy::kOff;
    std::string reason;
    // Under DATA, what every worker computes of the others' rows too.
    std::vector<std::string> shared_work;
    // Whether the workers can reach one another.
    bool is_cluster = false;
    // The policy divides the data among `ranks.data`.
    ParallelRanks ranks;
    // Whether the workers exchange messages about their steps.
    bool is_in_lockstep = false;
  };

  struct Storage {
    // How often all workers together read the data in an epoch, if none of it
    // is cached. None if it lies in no file.
    std::optional<double> times_read;
    bool is_remote = false;
    // Which shuffle suits it, or what would read less. It may be empty.
    std::string advice;
  };

  // The source first.
  std::vector<Stage> original;
  std::vector<Stage> optimized;
  // A sentence for each change between the two.
  std::vector<std::string> rewrites;
  Sharding sharding;
  Storage storage;
  // Likely mistakes.
  std::vector<std::string> warnings;

  std::vector<Route> routes;
  // All that Replica::Field takes: the fields, the offsets of ragged ones, and
  // any cu_seqlens.
  std::vector<std::string> tensors;
  std::vector<Share> replicas;

  int threads = 0;
  // In one pass over the data, as a cardinality.
  int64_t steps_per_pass = 0;
  int64_t slots = 0;
  int64_t steps_per_slot = 0;
  // Over all devices. Where the largest batch is unknown, slots grow to fit.
  int64_t host_bytes = 0;
  int64_t pinned_bytes = 0;
  int64_t device_bytes = 0;
  // What shuffles and caches come to hold, as far as that is known.
  int64_t stage_bytes = 0;
  // It takes more than these, such as the records of streams.
  bool memory_depends_on_data = false;
  int64_t memory_budget = 0;
};

// The text of `mirrorfeed explain`.
std::ostream& operator<<(std::ostream& out, const Plan& plan);

}  // namespace mirrorfeed

#endif  // MIRRORFEED_PLAN_H_
