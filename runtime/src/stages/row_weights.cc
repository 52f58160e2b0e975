#include "runtime/src/stages/row_weights.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/stop_scope.h"
#include "kernels/interface/convert.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/function_def.h"
#include "runtime/interface/functions/number.h"
#include "runtime/interface/graph/standalone_run.h"
#include "runtime/interface/stages/map.h"
#include "runtime/src/graph/scan_field.h"

namespace mirrorfeed::internal {
namespace {

// The random map at or before `node` that its `field` comes from, or null.
const Node* FindRandomOrigin(const Node& node, const std::string& field) {
  const Stage& stage = *node.stage();
  if (const std::vector<MapStep>* steps = stage.map_steps();
      steps != nullptr && steps->front().function->seed &&
      !stage.KeepsValues(node, field))
    return &node;
  const std::string origin = stage.OriginOf(node, field);
  for (const NodePtr& input : node.inputs()) {
    if (!FindField(input->properties().spec, origin).ok()) continue;
    if (const Node* random = FindRandomOrigin(*input, origin)) return random;
  }
  return nullptr;
}

// Whether its order may differ from the one that it has as it is built. That of
// a block shuffle follows a later batch.
bool MayMoveRows(const Node& node) {
  const Traits traits = node.traits();
  return (traits.shuffling && !traits.shuffling->is_fixed()) || traits.blocks ||
         node.is(StageKind::kShardHint);
}

// Takes an element's position, and the value of its field.
using FieldVisitor =
    absl::FunctionRef<absl::Status(int64_t, DType, const std::byte*)>;

// An error names its element.
absl::Status ForEachValueOf(const Node& input, const std::string& field,
                            RunContext& context, FieldVisitor visit) {
  return ScanField(input, field, context, [&](const ScannedValue& value) {
    if (!value.failure.ok())
      return Annotate(Concat("element ", value.position), value.failure);
    absl::Status status = visit(value.position, value.dtype, value.bytes);
    if (status.ok()) return status;
    const std::string place = value.SourceLocation();
    return Annotate(Concat("element ", value.position,
                           place.empty() ? "" : ", from ", place),
                    status);
  });
}

absl::Status ReadGivenWeights(const Node& input, const std::string& field,
                              RunContext& context, std::span<double> weights) {
  return ForEachValueOf(
      input, field, context,
      [&](int64_t position, DType dtype, const std::byte* value) {
        double& weight = weights[position];
        VisitNumeric(dtype, [&]<typename T>(T) {
          if constexpr (!kIsComplex<T>)
            weight = Convert<double>(Load<T>(value));
        });
        if (weight >= 0 && std::isfinite(weight)) return absl::OkStatus();
        return InvalidArgument("a weight must be finite and not negative, got ",
                               NumberText(weight));
      });
}

// Bytes that are the same for all values of one class.
std::string ClassKey(DType dtype, const std::byte* value) {
  if (dtype == DType::kString)
    return std::string(Load<std::string_view>(value));
  if (dtype == DType::kBool) return *value == std::byte{0} ? "0" : "1";
  return {reinterpret_cast<const char*>(value),
          static_cast<size_t>(DTypeSize(dtype))};
}

// For a `power` from 0 to 1. Unlike std::pow, square roots and products are
// rounded alike by every library.
double PortablePower(double base, double power) {
  double result = 1;
  for (; power > 0 && base > 1; power *= 2, base = std::sqrt(base)) {
    if (power < 1) continue;
    result *= base;
    power -= 1;
  }
  return result;
}

absl::Status ReadClassWeights(const Node& input, const std::string& field,
                              double power, RunContext& context,
                              std::span<double> weights) {
  absl::flat_hash_map<std::string, size_t> numbers;
  std::vector<double> sizes;
  // Until the sizes are known, each weight's place has the number of its class.
  MF_RETURN_IF_ERROR(ForEachValueOf(
      input, field, context,
      [&](int64_t position, DType dtype, const std::byte* value) {
        const auto [entry, is_new] =
            numbers.try_emplace(ClassKey(dtype, value), sizes.size());
        if (is_new) sizes.push_back(0);
        ++sizes[entry->second];
        weights[position] = static_cast<double>(entry->second);
        return absl::OkStatus();
      }));
  for (double& size : sizes) size = PortablePower(size, power);
  for (double& weight : weights)
    weight = 1 / sizes[static_cast<size_t>(weight)];
  return absl::OkStatus();
}

absl::Status CheckEnoughWeights(std::span<const double> weights,
                                const WeightedSampleOptions& options) {
  const int64_t size = std::ssize(weights);
  const int64_t positive = size - std::ranges::count(weights, 0.0);
  if (positive == 0)
    return InvalidArgument("all ", size, " elements have the weight 0");
  const int64_t draws = options.num_samples.value_or(size);
  if (options.replacement || draws <= positive) return absl::OkStatus();
  return InvalidArgument("it cannot draw ", draws,
                         " elements without replacement, since only ", positive,
                         " have a weight above 0; lower num_samples");
}

}  // namespace

absl::Status CheckWeightField(const Node& input,
                              const WeightedSampleOptions& options) {
  if (options.weights.has_value() == options.balance.has_value())
    return InvalidArgument("name a field as either `weights` or `balance`");
  const std::string name =
      options.weights ? *options.weights : options.balance.value_or("");
  const ElementSpec& spec = input.properties().spec;
  MF_ASSIGN_OR_RETURN(const size_t column, FindField(spec, name));
  const FieldSpec& field = spec[column];
  const bool fits =
      IsInteger(field.dtype) || field.dtype == DType::kBool ||
      (options.weights ? IsFloat(field.dtype) : field.dtype == DType::kString);
  if (!fits || !field.shape.empty()) {
    return InvalidArgument(
        options.weights ? "`weights` must name one real number"
                        : "`balance` must name one integer, bool or string",
        " of each element, and not ", field);
  }
  const Node* obstacle = FindNode(input, MayMoveRows);
  if (obstacle == nullptr) obstacle = FindRandomOrigin(input, name);
  if (obstacle == nullptr) return absl::OkStatus();
  return InvalidArgument("the weights are read once, and ", obstacle->label(),
                         " would change or move them later; put that stage "
                         "after this one");
}

absl::StatusOr<WeightsPtr> ReadWeights(const NodePtr& input,
                                       const WeightedSampleOptions& options) {
  const int64_t count = input->properties().cardinality;
  if (count == 0) return InvalidArgument("its input has no elements");
  // A cache would compute every field.
  MF_ASSIGN_OR_RETURN(
      const NodePtr lazy, BottomUp(input, [](const NodePtr& node) {
        return node->is(StageKind::kCache) ? node->inputs()[0] : node;
      }));
  StandaloneRun run(kAuto, kAuto, StopScope::Current());
  RunContext& context = run.context();
  MF_ASSIGN_OR_RETURN(
      Buffer buffer,
      context.memory->Allocate(SaturatingMultiply(count, sizeof(double))));
  const std::span<double> weights(buffer.as<double>(), count);
  MF_RETURN_IF_ERROR(
      options.weights
          ? ReadGivenWeights(*lazy, *options.weights, context, weights)
          : ReadClassWeights(*lazy, options.balance.value_or(""),
                             options.power.value_or(1), context, weights));
  MF_RETURN_IF_ERROR(CheckEnoughWeights(weights, options));
  return CumulativeWeights::Make(std::move(buffer), count, *context.memory);
}

}  // namespace mirrorfeed::internal
