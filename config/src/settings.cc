// The `strategy` and `options` sections of pipeline files.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "config/interface/bindings.h"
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

  template <typename Options, typename T>
  void Bind(std::string name, void (*store)(Options&, T)) {
    using Given = std::optional<std::decay_t<T>>;
    constexpr bool kIsFeeds = std::is_same_v<Options, FeedOptions>;
    owner = kIsFeeds ? SettingOwner::kFeed : SettingOwner::kStrategy;
    parameter = Parameter::Of<Given>(std::move(name));
    read = [store](const Node& node, PipelineFile& file) {
      Given value;
      MF_RETURN_IF_ERROR(Read(node, value));
      if (value)
        store(std::get<Options&>(std::tie(file.strategy, file.feed)), *value);
      return absl::OkStatus();
    };
  }

  SettingOwner owner = SettingOwner::kFeed;
  Parameter parameter;
  std::function<absl::Status(const Node&, PipelineFile&)> read;
};

std::vector<Setting> StrategySettings() {
  return {
      {"replicas", [](StrategyOptions& strategy,
                      AutoOr<1> count) { strategy.replicas = count.value; }},
      {"devices",
       [](StrategyOptions& strategy, const std::vector<std::string>& names) {
         strategy.devices = names;
       }},
      {"remainder",
       [](FeedOptions& feed, Remainder rule) { feed.remainder = rule; }},
      {"steps_per_epoch",
       [](FeedOptions& feed, int64_t steps) { feed.steps_per_epoch = steps; }},
      {"destinations",
       [](FeedOptions& feed,
          const std::map<std::string, Destination>& by_field) {
         feed.destinations = by_field;
       }},
      {"auto_shard", [](FeedOptions& feed,
                        AutoShardPolicy policy) { feed.auto_shard = policy; }},
      {"cores_per_replica",
       [](StrategyOptions& strategy, int64_t cores) {
         strategy.cores_per_replica = cores;
       }},
      {"shardings",
       [](FeedOptions& feed, const Shardings& shardings) {
         feed.shardings = shardings.by_field;
       }},
      {"per_replica",
       [](FeedOptions& feed, const std::vector<ReplicaFunction>& functions) {
         feed.per_replica = functions;
       }},
      {"time_limit",
       [](StrategyOptions& strategy, std::chrono::nanoseconds time) {
         strategy.time_limit = time;
       }},
      {"tensor_parallel",
       [](StrategyOptions& strategy, int64_t size) {
         strategy.tensor_parallel = size;
       }},
      {"context_parallel",
       [](StrategyOptions& strategy, int64_t size) {
         strategy.context_parallel = size;
       }},
      {"pipeline_parallel",
       [](StrategyOptions& strategy, int64_t size) {
         strategy.pipeline_parallel = size;
       }},
      {"rank_order",
       [](StrategyOptions& strategy, const std::string& order) {
         strategy.rank_order = order;
       }},
      {"context_split", [](FeedOptions& feed,
                           ContextSplit split) { feed.context_split = split; }},
      {"context_fields",
       [](FeedOptions& feed, const std::vector<std::string>& fields) {
         feed.context_fields = fields;
       }},
      {"cu_seqlens", [](FeedOptions& feed,
                        const std::string& field) { feed.cu_seqlens = field; }},
      {"micro_batch_size",
       [](FeedOptions& feed, int64_t rows) { feed.micro_batch_size = rows; }},
      {"loss_tokens",
       [](FeedOptions& feed, const std::string& field) {
         feed.loss_tokens = field;
       }},
      {"ignore_index",
       [](FeedOptions& feed, int64_t value) { feed.ignore_index = value; }},
  };
}

std::vector<Setting> OptionSettings() {
  return {
      {"threads", [](StrategyOptions& strategy,
                     AutoOr<1> count) { strategy.threads = count.value; }},
      {"optimize",
       [](FeedOptions& feed, const OptimizeOptions& rewrites) {
         feed.optimize = rewrites;
       }},
      {"path", [](FeedOptions& feed, Path way) { feed.path = way; }},
      {"resident_budget",
       [](FeedOptions& feed, Bytes size) {
         feed.resident_budget = size.value;
       }},
      {"slots",
       [](FeedOptions& feed, AutoOr<1> count) { feed.slots = count.value; }},
      {"steps_per_slot",
       [](FeedOptions& feed, AutoOr<1> count) {
         feed.steps_per_slot = count.value;
       }},
      {"memory_budget",
       [](FeedOptions& feed, Bytes size) { feed.memory_budget = size.value; }},
      {"pinned_budget",
       [](FeedOptions& feed, Bytes size) { feed.pinned_budget = size.value; }},
      {"device_budget",
       [](FeedOptions& feed, Bytes size) { feed.device_budget = size.value; }},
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

std::vector<Setting> AllSettings() {
  return Joined({StrategySettings(), OptionSettings()});
}

}  // namespace

std::vector<Parameter> SettingsFor(SettingOwner owner) {
  std::vector<Setting> settings = AllSettings();
  std::erase_if(settings,
                [owner](const Setting& each) { return each.owner != owner; });
  return ParametersOf(settings);
}

absl::Status ApplySettings(const Node& settings, PipelineFile& file) {
  return ReadSettings(AllSettings(), settings, file);
}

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
