// The `strategy` and `options` sections of pipeline files.

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "config/src/arguments.h"
#include "config/src/sections.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal::config {

using std::optional;

namespace {

// By field, or one text for all.
absl::Status ReadShardings(const Node& node, PipelineFile& file) {
  for (const Node& entry :
       node.is_map() ? std::span(node.children) : std::span(&node, 1)) {
    // Without its quotes, YAML takes a sharding for a mapping.
    if (!entry.is_scalar())
      return entry.MustBe(
          "a device, or a sharding in quotes such as \"{replicated}\"");
    const bool is_sharding = entry.text.find('{') != std::string::npos;
    MF_RETURN_IF_ERROR(entry.At(is_sharding
                                    ? OpSharding::Parse(entry.text).status()
                                    : DeviceName::Parse(entry.text).status()));
    file.feed.shardings[node.is_map() ? entry.key : "*"] = entry.text;
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadStrategy(const Node& node, PipelineFile& file) {
  optional<AutoOr<1>> replicas;
  optional<std::vector<std::string>> devices;
  optional<Remainder> remainder;
  optional<std::map<std::string, Destination>> destinations;
  optional<AutoShardPolicy> policy;
  optional<int64_t> cores;
  optional<const Node*> shardings;
  optional<std::vector<ReplicaFunction>> per_replica;
  optional<std::chrono::nanoseconds> time_limit;
  MF_RETURN_IF_ERROR(ReadArguments(
      node,
      {"replicas", "devices", "remainder", "steps_per_epoch", "destinations",
       "auto_shard", "cores_per_replica", "shardings", "per_replica",
       "time_limit"},
      replicas, devices, remainder, file.feed.steps_per_epoch, destinations,
      policy, cores, shardings, per_replica, time_limit));
  if (time_limit) file.strategy.time_limit = *time_limit;
  if (policy) file.feed.auto_shard = *policy;
  if (cores) file.strategy.cores_per_replica = *cores;
  if (shardings) MF_RETURN_IF_ERROR(ReadShardings(**shardings, file));
  if (per_replica) file.feed.per_replica = *per_replica;
  if (replicas) file.strategy.replicas = replicas->value;
  if (devices) file.strategy.devices = *devices;
  if (remainder) file.feed.remainder = *remainder;
  if (destinations) file.feed.destinations = *destinations;
  file.has_strategy = true;
  return absl::OkStatus();
}

absl::Status ReadOptions(const Node& node, PipelineFile& file) {
  if (!node.is_map() && !node.is_null()) return node.MustBe("a mapping");
  optional<AutoOr<1>> threads;
  optional<OptimizeOptions> optimize;
  optional<Path> path;
  optional<Bytes> resident_budget;
  optional<AutoOr<1>> slots;
  optional<AutoOr<1>> steps_per_slot;
  optional<Bytes> memory_budget;
  optional<Bytes> pinned_budget;
  optional<Bytes> device_budget;
  MF_RETURN_IF_ERROR(ReadArguments(
      node,
      {"threads", "optimize", "path", "resident_budget", "slots",
       "steps_per_slot", "memory_budget", "pinned_budget", "device_budget"},
      threads, optimize, path, resident_budget, slots, steps_per_slot,
      memory_budget, pinned_budget, device_budget));
  if (memory_budget) file.feed.memory_budget = memory_budget->value;
  if (pinned_budget) file.feed.pinned_budget = pinned_budget->value;
  if (device_budget) file.feed.device_budget = device_budget->value;
  if (threads) file.strategy.threads = threads->value;
  if (optimize) file.feed.optimize = *optimize;
  if (path) file.feed.path = *path;
  if (resident_budget) file.feed.resident_budget = resident_budget->value;
  if (slots) file.feed.slots = slots->value;
  if (steps_per_slot) file.feed.steps_per_slot = steps_per_slot->value;
  return absl::OkStatus();
}

}  // namespace mirrorfeed::internal::config
