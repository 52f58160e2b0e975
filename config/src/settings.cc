// The `strategy` and `options` sections of pipeline files.

#include <optional>

#include "config/src/arguments.h"
#include "config/src/sections.h"

namespace mirrorfeed::internal::config {

using std::optional;

absl::Status ReadStrategy(const Node& node, PipelineFile& file) {
  optional<AutoOr<1>> replicas;
  optional<std::vector<std::string>> devices;
  optional<Remainder> remainder;
  optional<std::map<std::string, Destination>> destinations;
  MF_RETURN_IF_ERROR(ReadArguments(
      node,
      {"replicas", "devices", "remainder", "steps_per_epoch", "destinations"},
      replicas, devices, remainder, file.feed.steps_per_epoch, destinations));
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
  MF_RETURN_IF_ERROR(ReadArguments(
      node,
      {"threads", "optimize", "path", "resident_budget", "slots",
       "steps_per_slot"},
      threads, optimize, path, resident_budget, slots, steps_per_slot));
  if (threads) file.strategy.threads = threads->value;
  if (optimize) file.feed.optimize = *optimize;
  if (path) file.feed.path = *path;
  if (resident_budget) file.feed.resident_budget = resident_budget->value;
  if (slots) file.feed.slots = slots->value;
  if (steps_per_slot) file.feed.steps_per_slot = steps_per_slot->value;
  return absl::OkStatus();
}

}  // namespace mirrorfeed::internal::config
