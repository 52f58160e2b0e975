#include "runtime/interface/stages/map.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "io/interface/read_list.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/check_use.h"
#include "runtime/interface/functions/value_ops.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/tables/specs.h"
#include "runtime/src/stages/map_cursors.h"
#include "runtime/src/tables/selected_table.h"

namespace mirrorfeed {
namespace internal {
namespace {

// What remains of `provenance` after the map.
std::optional<Provenance> Through(const BoundMap& map, Provenance provenance) {
  if (provenance.batched && map.for_rows == nullptr) return std::nullopt;
  if (!map.order.empty())
    provenance.fields = Selected(map.order, provenance.fields);
  const Binding& binding = map.binding;
  if (binding.run == nullptr) return provenance;
  std::vector<std::optional<FieldSource>> results(map.results->field_count());
  if (std::optional<FieldSource> field_source = provenance.fields[map.first];
      field_source && !binding.ops.empty()) {
    field_source->ops.insert(field_source->ops.end(), binding.ops.begin(),
                             binding.ops.end());
    results[0] = std::move(field_source);
  }
  provenance.fields = map.Replace(std::move(provenance.fields), results);
  return provenance;
}

// A function of each value changes a field's padding as it does the rest, and a
// field that has another's values has its padding too.
void MapPadding(const FunctionDef& function, const BoundMap& map,
                std::map<std::string, PaddingValue>& padding) {
  const std::vector<OwnedOp>& ops = map.binding.ops;
  const auto entry = padding.find(map.input->spec()[map.first].name);
  if (entry == padding.end()) return;
  if (function.keeps_values) {
    for (const FieldSpec& result : map.results->spec())
      padding.emplace(result.name, entry->second);
  }
  if (ops.empty()) return;
  const Cell before = entry->second.value;
  entry->second = {.dtype = ops.back().op.to,
                   .value = {},
                   .is_ignore_index = entry->second.is_ignore_index};
  ApplyOps(ops, reinterpret_cast<const std::byte*>(&before), 1,
           reinterpret_cast<std::byte*>(&entry->second.value),
           *MemoryPool::Unlimited());
}

// Whether the first axis is as long as it was, as far as can be told.
bool KeepsRows(const Properties& before, const Properties& after) {
  const bool are_bounded = before.largest && after.largest;
  return SharedFirstDim(are_bounded ? *before.largest : before.spec) ==
         SharedFirstDim(are_bounded ? *after.largest : after.spec);
}

absl::Status CheckParallelCalls(const MapStep& step) {
  const int64_t calls = step.options.num_parallel_calls.value_or(1);
  if (calls < 1 && calls != kAuto)
    return InvalidArgument(
        "num_parallel_calls must be auto or at least 1, got ", calls);
  if (calls != 1 && step.function->is_users && !step.function->pure) {
    return InvalidArgument(
        "num_parallel_calls needs a pure callable; set `pure` in its "
        "CallableOptions if it keeps no state");
  }
  return absl::OkStatus();
}

absl::StatusOr<Properties> AfterStep(const MapStep& step,
                                     const Properties& input) {
  MF_RETURN_IF_ERROR(CheckParallelCalls(step));
  MF_ASSIGN_OR_RETURN(const MapChain chain, step.Bind(input.spec));
  Properties properties = input;
  properties.spec = chain.back()->output->spec();
  properties.largest.reset();
  if (input.largest) {
    if (const auto largest = step.Bind(*input.largest);
        largest.ok() && !largest->back()->output->is_dynamic()) {
      properties.largest = largest->back()->output->spec();
    }
  }
  if (!KeepsRows(input, properties)) properties.batch_size.reset();
  properties.is_batch &= SharedFirstDim(properties.spec).ok();
  const FunctionDef& function = *step.function;
  if (!function.pure) {
    MarkEvaluated(properties);
    properties.has_side_effects |= function.is_users;
    properties.workload = {};
  } else {
    properties.workload.costly |= function.costly;
  }
  properties.remembers_passes |= !function.pure || function.seed;
  properties.may_fail = true;
  if (function.seed) properties.provenance.reset();
  for (const auto& map : chain) {
    if (std::optional<Provenance>& provenance = properties.provenance)
      provenance = Through(*map, *provenance);
    MapPadding(function, *map, properties.padding);
    for (const auto& [field, value] : map->binding.padding)
      properties.padding.insert_or_assign(field, value);
  }
  return properties;
}

class MapStage final : public Stage {
 public:
  explicit MapStage(std::vector<MapStep> steps)
      : steps_(std::move(steps)), given_field_(steps_[0].options.field) {
    if (given_field_ == kAllFields) steps_[0].options.field.reset();
  }

  std::string name() const override {
    return steps_[0].function->pure && steps_[0].options.num_parallel_calls
               ? "ParallelMap"
               : "Map";
  }
  std::string arguments() const override {
    return absl::StrJoin(
        steps_, "; ", [](std::string* out, const MapStep& step) {
          *out += step.function->name +
                  (step.options.field ? " on " + *step.options.field : "");
        });
  }
  bool is_noop() const override {
    return steps_.size() == 1 && steps_[0].function->is_identity;
  }
  StagePtr WithDrawnSeed(int64_t seed) const override {
    auto stage = std::make_shared<MapStage>(*this);
    stage->steps_[0].function =
        steps_[0].function->reseeded(Seed::Drawn(seed)).def();
    return stage;
  }
  std::optional<int64_t> drawn_seed() const override {
    return steps_[0].function->drawn_seed;
  }
  const std::vector<MapStep>* map_steps() const override { return &steps_; }

  StageId id() const override {
    StageId id = {"Map"};
    for (const auto& [function, options, is_vectorized, label] : steps_) {
      id.arguments.emplace_back("fn", function->id());
      if (options.field) id.arguments.emplace_back("field", *options.field);
      id.arguments.emplace_back("constants", function->constants);
    }
    return id;
  }
  Keeps keeps() const override {
    return {.random_access = true, .provenance = true};
  }

  Traits traits(const Node& node) const override {
    const Properties& input = node.inputs()[0]->properties();
    const FunctionDef& first = *steps_[0].function;
    Traits traits = {.is_per_element = first.pure && !first.seed,
                     .seeds_by_position = first.pure && first.seed,
                     .evaluates = RowsIf(!first.pure),
                     .evaluated_part =
                         first.pure ? "whole batches" : "all fields, in order"};
    if (first.is_users) traits.callable_is_pure = first.pure;
    ElementSpec spec = input.spec;
    for (const MapStep& step : steps_) {
      if (step.function->reads_files)
        traits.storage = {.row_bytes = kUsualFileBytes,
                          .reads_whole_files = true};
      traits.is_nondeterministic |= !step.options.deterministic;
      const MapChain chain = *step.Bind(spec);
      if (input.is_batch &&
          std::ranges::count(chain, nullptr, &BoundMap::for_rows) > 0)
        traits.evaluates = Evaluates::kRows;
      spec = chain.back()->output->spec();
    }
    return traits;
  }

  std::string OriginOf(const Node& node,
                       const std::string& field) const override {
    const MapChain chain = *steps_[0].Bind(node.inputs()[0]->properties().spec);
    const BoundMap& map = *chain[0];
    const bool is_new = !FindField(map.input->spec(), field).ok();
    return is_new ? map.input->spec()[map.first].name : field;
  }

  bool KeepsValues(const Node& node, const std::string& field) const override {
    if (steps_[0].function->keeps_values) return true;
    const MapChain chain = *steps_[0].Bind(node.inputs()[0]->properties().spec);
    return std::ranges::none_of(chain, [&](const auto& map) {
      return map->binding.run != nullptr &&
             FindField(map->results->spec(), field).ok();
    });
  }

  absl::Status CheckUse(Inputs inputs) const override {
    return CheckUseOf(*steps_[0].function, given_field_, *inputs[0]);
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    Properties properties = inputs[0]->properties();
    for (const MapStep& step : steps_) {
      MF_ASSIGN_OR_RETURN(properties, AfterStep(step, properties));
    }
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    if (std::ranges::any_of(steps_, [](const MapStep& step) {
          return step.function->reads_files;
        }))
      context.reads->Enable(/*is_remote=*/false);
    return MakeMapCursor(node, context, steps_);
  }

 private:
  std::vector<MapStep> steps_;
  std::optional<std::string> given_field_;
};

}  // namespace

absl::StatusOr<MapChain> MapStep::Bind(ElementSpec input) const {
  if (function->seed) {
    MF_ASSIGN_OR_RETURN(const size_t place,
                        KeyPlace(*function, options.field, input));
    for (size_t key = 0; key < function->key_count(); ++key)
      input.insert(input.begin() + static_cast<int64_t>(place + key),
                   KeyField(key));
  }
  return BindMap(*function, options.field, Layout::Make(std::move(input)), "");
}

StagePtr MakeMapStage(std::vector<MapStep> steps) {
  return std::make_shared<MapStage>(std::move(steps));
}

}  // namespace internal

Dataset Dataset::Map(const Function& function, MapOptions options) const {
  return AppendStage(
      *this, internal::MakeMapStage({{function.def(), std::move(options)}}));
}

}  // namespace mirrorfeed
