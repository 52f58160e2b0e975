#include "strategy/src/plan/sequences.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "kernels/interface/value_op.h"
#include "mirrorfeed/status_macros.h"
#include "sharding/interface/context_part.h"
#include "sharding/interface/names.h"
#include "strategy/src/paths/paths.h"

namespace mirrorfeed::internal {
namespace {

constexpr int64_t kUsualIgnoreIndex = -100;

// Unless they are named: those with rows of numbers, which must have one length
// so that nothing but sequences is cut.
absl::StatusOr<std::vector<size_t>> ContextFields(const ElementSpec& spec,
                                                  const FeedOptions& options) {
  std::vector<size_t> fields;
  for (const std::string& name : options.context_fields) {
    MF_ASSIGN_OR_RETURN(fields.emplace_back(), FindField(spec, name));
  }
  if (!fields.empty()) return fields;
  for (size_t field = 0; field < spec.size(); ++field) {
    const FieldSpec& batch = spec[field];
    if (batch.shape.size() < 2 || batch.dtype == DType::kString) continue;
    if (!fields.empty() && spec[fields[0]].shape[1] != batch.shape[1]) {
      return InvalidArgument("the rows of ", spec[fields[0]], " and ", batch,
                             " differ in length; name the fields to cut in "
                             "context_fields");
    }
    fields.push_back(field);
  }
  if (!fields.empty()) return fields;
  return InvalidArgument("none of the fields ", spec,
                         " has a sequence to cut; set context_split to none");
}

absl::Status MarkContextFields(const ElementSpec& spec,
                               const FeedOptions& options,
                               const ContextPart& part,
                               std::span<Route> routes) {
  MF_ASSIGN_OR_RETURN(const std::vector<size_t> fields,
                      ContextFields(spec, options));
  for (const size_t field : fields) {
    MF_RETURN_IF_ERROR(part.Check(spec[field]));
    Route& route = routes[field];
    if (route.is_cut()) continue;
    route.context_part = part;
    route.per_replica.Add(part.Cut().def());
  }
  return absl::OkStatus();
}

// Whether a value of that integer or bool dtype can equal `value`.
bool CanEqual(DType dtype, int64_t value) {
  if (dtype == DType::kBool) return value == 0 || value == 1;
  const bool is_signed = dtype <= DType::kInt64;
  if (DTypeSize(dtype) == 8) return is_signed || value >= 0;
  const int64_t values = int64_t{1} << 8 * DTypeSize(dtype);
  return is_signed ? value >= -values / 2 && value < values / 2
                   : value >= 0 && value < values;
}

absl::Status MarkLossField(const Properties& steps, const FeedOptions& options,
                           std::span<Route> routes) {
  const ElementSpec& spec = steps.spec;
  MF_ASSIGN_OR_RETURN(const size_t field, FindField(spec, options.loss_tokens));
  const DType dtype = spec[field].dtype;
  if (!IsInteger(dtype) && dtype != DType::kBool)
    return InvalidArgument("field ", spec[field], " must be integers or bools");
  int64_t ignored = options.ignore_index.value_or(kUsualIgnoreIndex);
  if (const auto made = steps.padding.find(options.loss_tokens);
      made != steps.padding.end() && made->second.is_ignore_index) {
    ignored = made->second.number();
    if (options.ignore_index.value_or(ignored) != ignored)
      return InvalidArgument("field ", spec[field], " has the ignore_index ",
                             ignored, "; leave that of the feed out");
  }
  if (!CanEqual(dtype, ignored)) {
    return InvalidArgument("field ", spec[field],
                           " cannot hold the ignore_index ", ignored,
                           "; for a mask, set that to 0");
  }
  Route& route = routes[field];
  route.is_counted = true;
  route.ignore_index = ignored;
  // The low bytes of an int64 are the same value in a narrower dtype.
  if (options.remainder == Remainder::kPad && !route.is_ragged)
    route.padding = {dtype, ToCell(ignored)};
  return absl::OkStatus();
}

absl::Status MarkSegmentsField(const ElementSpec& spec,
                               const FeedOptions& options,
                               std::span<Route> routes) {
  MF_ASSIGN_OR_RETURN(const size_t field, FindField(spec, options.cu_seqlens));
  const auto& [name, dtype, shape] = spec[field];
  const bool is_ragged =
      shape.size() > 1 && shape[1] == kRaggedDim && dtype != DType::kString;
  if (!is_ragged && (dtype != DType::kInt32 || shape.size() != 2)) {
    return InvalidArgument("field ", spec[field],
                           " is neither segments, which are int32 [rows, "
                           "length], nor ragged rows of numbers");
  }
  routes[field].is_counted = true;
  return absl::OkStatus();
}

absl::Status PlanCuSeqlens(PhysicalPlan& plan) {
  MF_ASSIGN_OR_RETURN(const size_t field,
                      FindField(plan.tensors, plan.options.cu_seqlens));
  if (FindField(plan.tensors, kCuSeqlens).ok())
    return InvalidArgument("there is a field of that name already; rename it");
  const bool is_in_place =
      plan.options.path == Path::kAuto && plan.strategy->DeviceOf(0).is_host();
  plan.cu_seqlens = {.to_device = true,
                     .path = MakeCuSeqlensPath(
                         field, is_in_place ? Region::kHost : Region::kStaged),
                     .reason = Concat("the host finds it from '",
                                      plan.options.cu_seqlens, "'")};
  plan.tensors.push_back({std::string(kCuSeqlens), DType::kInt32});
  plan.has_tiles = true;
  return absl::OkStatus();
}

absl::Status PlanLossTokens(PhysicalPlan& plan) {
  MF_ASSIGN_OR_RETURN(plan.loss_field,
                      FindField(plan.tensors, plan.options.loss_tokens));
  Plan::Sharding& sharding = plan.summary.sharding;
  if (sharding.ranks.data.size == 1) return absl::OkStatus();
  if (sharding.is_cluster) {
    sharding.is_in_lockstep = true;
  } else if (plan.has_one_order()) {
    plan.counts_others_rows = plan.evaluates_all_rows = true;
    sharding.shared_work.push_back(
        Concat("loss_tokens computes '", plan.options.loss_tokens,
               "', since with no cluster the workers cannot exchange counts"));
  } else {
    plan.summary.warnings.push_back(
        Concat("under ", AutoShardPolicyName(sharding.policy),
               ", workers with no cluster know only their own loss tokens"));
  }
  return absl::OkStatus();
}

// Hugging Face's models would shift each rank's chunks on their own.
void WarnOfUnshiftedLabels(PhysicalPlan& plan) {
  const auto is_cut = [&plan](std::string_view name) {
    const absl::StatusOr<size_t> field = FindField(plan.tensors, name);
    return field.ok() && plan.RouteOf(*field).is_cut();
  };
  if (!is_cut("input_ids") || !is_cut("labels")) return;
  plan.summary.warnings.emplace_back(
      "'labels' are cut for context ranks, which is wrong if the model shifts "
      "them; use next_token_targets, and pass its targets as shift_labels");
}

}  // namespace

absl::Status MarkSequenceFields(const Properties& steps,
                                const FeedOptions& options,
                                const ParallelRanks& ranks,
                                std::span<Route> routes) {
  const ElementSpec& spec = steps.spec;
  if (options.whole_elements &&
      !(options.cu_seqlens.empty() && options.loss_tokens.empty()))
    return InvalidArgument(
        "cu_seqlens and loss_tokens need batches, and not whole_elements");
  if (options.micro_batch_size.value_or(1) < 1)
    return InvalidArgument("micro_batch_size must be at least 1");
  const ContextPart part =
      ContextPart::Of(ranks.context, options.context_split);
  if (part.chunks > 1) {
    MF_RETURN_IF_ERROR(Annotate(
        "context_parallel", MarkContextFields(spec, options, part, routes)));
  }
  if (!options.loss_tokens.empty()) {
    MF_RETURN_IF_ERROR(
        Annotate("loss_tokens", MarkLossField(steps, options, routes)));
  }
  if (options.cu_seqlens.empty()) return absl::OkStatus();
  return Annotate(kCuSeqlens, MarkSegmentsField(spec, options, routes));
}

absl::Status PlanSequences(PhysicalPlan& plan) {
  if (!plan.options.cu_seqlens.empty())
    MF_RETURN_IF_ERROR(Annotate(kCuSeqlens, PlanCuSeqlens(plan)));
  if (!plan.options.loss_tokens.empty())
    MF_RETURN_IF_ERROR(PlanLossTokens(plan));
  WarnOfUnshiftedLabels(plan);
  return absl::OkStatus();
}

void AddSequenceFacts(const FeedOptions& options, Fingerprint& facts) {
  facts.Add("loss_tokens",
            options.loss_tokens.empty()
                ? "not set"
                : Concat(options.loss_tokens, " but ",
                         options.ignore_index.value_or(kUsualIgnoreIndex)));
  facts.Add("context_split",
            kContextSplitNames[static_cast<size_t>(options.context_split)]);
}

}  // namespace mirrorfeed::internal
