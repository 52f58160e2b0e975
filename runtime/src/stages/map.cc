#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/src/arithmetic.h"
#include "base/src/errors.h"
#include "mirrorfeed/dataset.h"
#include "runtime/src/functions/bound_map.h"
#include "runtime/src/stages/map_cursors.h"

namespace mirrorfeed {
namespace internal {
namespace {

// What remains of `provenance` after the map.
std::optional<Provenance> Through(const BoundMap& map, Provenance provenance) {
  if (provenance.batched && map.for_rows == nullptr) return std::nullopt;
  const Binding& binding = map.binding;
  if (binding.run == nullptr) return provenance;
  std::vector<std::optional<Recipe>> results(map.results->field_count());
  if (binding.op) {
    results[0] = provenance.fields[map.first];
    if (results[0]) results[0]->ops.push_back(*binding.op);
  }
  provenance.fields = map.Replace(std::move(provenance.fields), results);
  return provenance;
}

// Whether the first axis is as long as it was, as far as can be told.
bool KeepsRows(const Properties& before, const Properties& after) {
  const bool are_bounded = before.largest && after.largest;
  return SharedFirstDim(are_bounded ? *before.largest : before.spec) ==
         SharedFirstDim(are_bounded ? *after.largest : after.spec);
}

class MapStage final : public Stage {
 public:
  MapStage(std::shared_ptr<const FunctionDef> function, MapOptions options)
      : function_(std::move(function)), options_(std::move(options)) {}

  std::string name() const override {
    return function_->pure && options_.num_parallel_calls ? "ParallelMap"
                                                          : "Map";
  }
  std::string arguments() const override {
    return function_->name + (options_.field ? " on " + *options_.field : "");
  }
  bool is_noop() const override { return function_->is_identity; }

  StagePtr Parallelized() const override {
    if (!function_->pure || options_.num_parallel_calls) return nullptr;
    return std::make_shared<MapStage>(
        function_,
        MapOptions{.field = options_.field, .num_parallel_calls = kAuto});
  }

  std::optional<int64_t> drawn_seed() const override {
    return function_->drawn_seed;
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    MF_ASSIGN_OR_RETURN(const int64_t most_calls, MostCalls());
    Properties properties = inputs[0]->properties();
    MF_ASSIGN_OR_RETURN(const MapChain chain, Bind(properties.spec));
    properties.spec = chain.back()->output->spec();
    if (properties.largest) {
      const absl::StatusOr<MapChain> largest = Bind(*properties.largest);
      properties.largest.reset();
      if (largest.ok()) properties.largest = largest->back()->output->spec();
    }
    if (!KeepsRows(inputs[0]->properties(), properties)) {
      properties.batch_size.reset();
    }

    if (!function_->pure) {
      properties.random_access = false;
      properties.remembers_passes = true;
      properties.has_side_effects |= function_->is_users;
      properties.holds_bytes = true;
      properties.provenance.reset();
    } else if (function_->costly) {
      // Nobody can tell how many threads run a built-in function.
      properties.workload.Add(
          {true, function_->is_users ? most_calls : kUnbounded});
    }
    properties.may_fail = true;
    for (const auto& map : chain) {
      if (std::optional<Provenance>& provenance = properties.provenance) {
        provenance = Through(*map, *provenance);
      }
    }
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return MakeMapCursor(node, context, *function_, options_.field);
  }

 private:
  absl::StatusOr<MapChain> Bind(const ElementSpec& input) const {
    return BindMap(*function_, options_.field, Layout::Make(input), "");
  }

  absl::StatusOr<int64_t> MostCalls() const {
    const int64_t calls = options_.num_parallel_calls.value_or(1);
    if (calls < 1 && calls != kAuto) {
      return InvalidArgument(
          "num_parallel_calls must be auto or at least 1, got ", calls);
    }
    if (calls != 1 && function_->is_users && !function_->pure) {
      return InvalidArgument(
          "num_parallel_calls needs a pure callable; set `pure` in its "
          "CallableOptions if it keeps no state");
    }
    return calls == kAuto ? kUnbounded : calls;
  }

  std::shared_ptr<const FunctionDef> function_;
  MapOptions options_;
};

}  // namespace
}  // namespace internal

Dataset Dataset::Map(const Function& function, MapOptions options) const {
  return Extend(*this, std::make_shared<internal::MapStage>(
                           function.def(), std::move(options)));
}

}  // namespace mirrorfeed
