// The `strategy` and `options` sections of pipeline files.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "config/src/arguments.h"
#include "config/src/forms.h"
#include "config/src/sections.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal::config {
namespace {

// A key, and a lambda that stores its value. Any may be left out.
struct Setting {
  template <typename Lambda>
  Setting(std::string name, Lambda store) {
    Bind(std::move(name), +store);
  }

  template <typename T>
  void Bind(std::string name, void (*store)(PipelineFile&, T)) {
    using Given = std::optional<std::decay_t<T>>;
    parameter = Parameter::Of<Given>(std::move(name));
    read = [store](const Node& node, PipelineFile& file) {
      Given value;
      MF_RETURN_IF_ERROR(Read(node, value));
      if (value) store(file, *value);
      return absl::OkStatus();
    };
  }

  Parameter parameter;
  std::function<absl::Status(const Node&, PipelineFile&)> read;
};

std::vector<Setting> StrategySettings() {
  return {
      {"replicas",
       [](PipelineFile& file, AutoOr<1> count) {
         file.strategy.replicas = count.value;
       }},
      {"devices",
       [](PipelineFile& file, const std::vector<std::string>& names) {
         file.strategy.devices = names;
       }},
      {"remainder",
       [](PipelineFile& file, Remainder rule) { file.feed.remainder = rule; }},
      {"steps_per_epoch",
       [](PipelineFile& file, int64_t steps) {
         file.feed.steps_per_epoch = steps;
       }},
      {"destinations",
       [](PipelineFile& file,
          const std::map<std::string, Destination>& by_field) {
         file.feed.destinations = by_field;
       }},
      {"auto_shard",
       [](PipelineFile& file, AutoShardPolicy policy) {
         file.feed.auto_shard = policy;
       }},
      {"cores_per_replica",
       [](PipelineFile& file, int64_t cores) {
         file.strategy.cores_per_replica = cores;
       }},
      {"shardings",
       [](PipelineFile& file, const Shardings& shardings) {
         file.feed.shardings = shardings.by_field;
       }},
      {"per_replica",
       [](PipelineFile& file, const std::vector<ReplicaFunction>& functions) {
         file.feed.per_replica = functions;
       }},
      {"time_limit",
       [](PipelineFile& file, std::chrono::nanoseconds time) {
         file.strategy.time_limit = time;
       }},
  };
}

std::vector<Setting> OptionSettings() {
  return {
      {"threads", [](PipelineFile& file,
                     AutoOr<1> count) { file.strategy.threads = count.value; }},
      {"optimize",
       [](PipelineFile& file, const OptimizeOptions& rewrites) {
         file.feed.optimize = rewrites;
       }},
      {"path", [](PipelineFile& file, Path way) { file.feed.path = way; }},
      {"resident_budget",
       [](PipelineFile& file, Bytes size) {
         file.feed.resident_budget = size.value;
       }},
      {"slots", [](PipelineFile& file,
                   AutoOr<1> count) { file.feed.slots = count.value; }},
      {"steps_per_slot",
       [](PipelineFile& file, AutoOr<1> count) {
         file.feed.steps_per_slot = count.value;
       }},
      {"memory_budget",
       [](PipelineFile& file, Bytes size) {
         file.feed.memory_budget = size.value;
       }},
      {"pinned_budget",
       [](PipelineFile& file, Bytes size) {
         file.feed.pinned_budget = size.value;
       }},
      {"device_budget",
       [](PipelineFile& file, Bytes size) {
         file.feed.device_budget = size.value;
       }},
  };
}

std::vector<Parameter> ParametersOf(const std::vector<Setting>& settings) {
  std::vector<Parameter> parameters;
  for (const Setting& setting : settings)
    parameters.push_back(setting.parameter);
  return parameters;
}

absl::Status ReadSettings(const std::vector<Setting>& settings,
                          const Node& node, PipelineFile& file) {
  MF_ASSIGN_OR_RETURN(const std::vector<const Node*> given,
                      MatchArguments(node, NamesOf(ParametersOf(settings))));
  for (size_t i = 0; i < settings.size(); ++i) {
    if (given[i] != nullptr)
      MF_RETURN_IF_ERROR(settings[i].read(*given[i], file));
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Parameter> Sections() {
  return {Parameter::Of<PipelineNode>("pipeline"),
          {"strategy", false,
           [] { return ArgumentsForm(ParametersOf(StrategySettings())); }},
          {"options", false,
           [] { return MappingWith(ParametersOf(OptionSettings())); }},
          // For editors, which find a JSON file's schema by it.
          Parameter::Of<std::optional<std::string>>("$schema")};
}

absl::Status Read(const Node& node, Shardings& out) {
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
    out.by_field[node.is_map() ? entry.key : "*"] = entry.text;
  }
  return absl::OkStatus();
}

absl::Status ReadStrategy(const Node& node, PipelineFile& file) {
  file.has_strategy = true;
  return ReadSettings(StrategySettings(), node, file);
}

absl::Status ReadOptions(const Node& node, PipelineFile& file) {
  if (!node.is_map() && !node.is_null()) return node.MustBe("a mapping");
  return ReadSettings(OptionSettings(), node, file);
}

}  // namespace mirrorfeed::internal::config
