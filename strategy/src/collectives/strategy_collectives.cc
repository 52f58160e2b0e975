// The collectives of MirroredStrategy: what they check, and how they become the
// work of collective groups.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "mirrorfeed/strategy.h"
#include "runtime/interface/tables/layout.h"
#include "strategy/src/collectives/collectives.h"
#include "strategy/src/collectives/operands.h"
#include "strategy/src/strategy_state.h"

namespace mirrorfeed {
namespace {

using internal::CollectiveGroup;
using internal::Concat;
using internal::InvalidArgument;
using internal::Operand;
using internal::ReduceOp;
using internal::StrategyState;

absl::Status CheckAll(const StrategyState& strategy, std::string_view call,
                      absl::Span<const PerReplica> values,
                      absl::FunctionRef<absl::Status(DType)> check_dtype) {
  for (size_t i = 0; i < values.size(); ++i) {
    absl::Status status = CheckPerReplica(strategy, values[i]);
    for (int core = 0; core < strategy.cores && status.ok(); ++core)
      status = check_dtype(values[i].tensors()[core].dtype());
    if (!status.ok())
      return internal::Annotate(Concat(call, ", tensor ", i), status);
  }
  return absl::OkStatus();
}

absl::Status Reduce(const StrategyState& strategy, std::string_view call,
                    Reduction reduction, absl::Span<const PerReplica> values,
                    int64_t divisor) {
  const bool is_sum =
      reduction == Reduction::kSum || reduction == Reduction::kMean;
  MF_RETURN_IF_ERROR(CheckAll(strategy, call, values, [&](DType dtype) {
    if (!is_sum && internal::IsComplex(dtype))
      return InvalidArgument(dtype, " has no order, and so no min or max");
    if (reduction == Reduction::kMean && internal::IsInteger(dtype))
      return InvalidArgument("a mean needs floats, got ", dtype);
    return internal::ArithmeticTypeOf(dtype).status();
  }));
  const ReduceOp extreme =
      reduction == Reduction::kMin ? ReduceOp::kMin : ReduceOp::kMax;
  return strategy.collectives->Run([&](CollectiveGroup& group, int core) {
    absl::InlinedVector<Operand, 8> operands;
    for (const PerReplica& each : values)
      operands.push_back(
          OperandOf(strategy, each, core,
                    *internal::ArithmeticTypeOf(each.tensors()[core].dtype())));
    return group.AllReduce(operands, is_sum ? ReduceOp::kSum : extreme,
                           static_cast<double>(divisor));
  });
}

absl::Status AnyDType(DType /*dtype*/) { return absl::OkStatus(); }

// Whether they can be stacked, core by core.
absl::Status CheckParts(const StrategyState& strategy,
                        absl::Span<const TensorView> parts) {
  if (parts.size() != strategy.replica_cores.size())
    return InvalidArgument("AllGather needs ", strategy.replica_cores.size(),
                           " parts, got ", parts.size());
  for (size_t replica_core = 0; replica_core < parts.size(); ++replica_core) {
    const TensorView& own = parts[replica_core];
    const TensorView& first = parts[replica_core % strategy.cores];
    const TensorView& first_core =
        parts[replica_core - replica_core % strategy.cores];
    if (own.shape().empty() || !own.shape().is_known() ||
        own.dtype() == DType::kString)
      return InvalidArgument(
          "AllGather: replica ", replica_core / strategy.cores, " has ",
          own.dtype(), own.shape(), ", which is not rows of numbers");
    if (own.dtype() != parts[0].dtype() ||
        own.shape().Row() != first.shape().Row() ||
        own.shape()[0] != first_core.shape()[0]) {
      return InvalidArgument(
          "AllGather: replica ", replica_core / strategy.cores, " has ",
          own.dtype(), own.shape(), ", which cannot follow ", first.dtype(),
          first.shape(), "; only replicas' first dimensions may differ");
    }
  }
  return absl::OkStatus();
}

// By replica of all workers, with zeros for those of the others.
std::vector<int64_t> OwnRows(const StrategyState& strategy,
                             absl::Span<const TensorView> parts) {
  std::vector<int64_t> rows(strategy.all_replicas());
  for (int replica = 0; replica < strategy.replicas(); ++replica)
    rows[strategy.first_replica() + replica] =
        parts[strategy.ReplicaCoreIndex(replica, 0)].shape()[0];
  return rows;
}

}  // namespace

PerReplica::PerReplica(std::vector<MutableTensorView> tensors,
                       std::shared_ptr<const void> owner)
    : parts_(std::make_shared<const Parts>(
          Parts{std::move(tensors), std::move(owner)})) {}

absl::StatusOr<PerReplica> MirroredStrategy::Allocate(
    DType dtype, const Shape& shape) const {
  return AllocateZeros(state_, dtype, [&](int /*core*/) { return shape; });
}

absl::StatusOr<Tensor> MirroredStrategy::Read(const PerReplica& values,
                                              int replica, int core) const {
  MF_RETURN_IF_ERROR(CheckPerReplica(*state_, values));
  if (replica < 0 || replica >= replicas() || core < 0 ||
      core >= cores_per_replica())
    return InvalidArgument("this worker has no core ", core, " of a replica ",
                           replica);
  return ReadTensor(*state_, values, state_->ReplicaCoreIndex(replica, core));
}

absl::Status MirroredStrategy::AllReduce(
    Reduction reduction, absl::Span<const PerReplica> values) const {
  return Reduce(*state_, "AllReduce", reduction, values,
                reduction == Reduction::kMean ? state_->all_replicas() : 1);
}

absl::Status MirroredStrategy::MeanOverRows(
    const Step& step, absl::Span<const PerReplica> sums) const {
  MF_RETURN_IF_ERROR(step.CheckIsFrom(*state_));
  std::vector<int64_t> rows = {step.has_global_rows() ? step.global_rows()
                                                      : step.rows()};
  if (!step.has_global_rows()) {
    if (!state_->grid.is_leader()) rows[0] = 0;
    MF_ASSIGN_OR_RETURN(rows, SumOverWorkers(state_, rows));
  }
  return Reduce(*state_, "MeanOverRows", Reduction::kMean, sums,
                std::max<int64_t>(rows[0], 1));
}

absl::Status MirroredStrategy::Broadcast(absl::Span<const PerReplica> values,
                                         int64_t root) const {
  const StrategyState& strategy = *state_;
  if (root < 0 || root >= strategy.all_replicas())
    return InvalidArgument("Broadcast: the root must be from 0 to ",
                           strategy.all_replicas() - 1, ", got ", root);
  MF_RETURN_IF_ERROR(CheckAll(strategy, "Broadcast", values, AnyDType));
  const std::optional<int> own = strategy.OwnReplica(root);
  return strategy.collectives->Run([&](CollectiveGroup& group, int core) {
    std::vector<Operand> operands;
    std::vector<internal::BroadcastPart> parts;
    for (const PerReplica& each : values) {
      const Operand& operand =
          operands.emplace_back(OperandOf(strategy, each, core, DType::kUInt8));
      parts.push_back({.operand = parts.size(),
                       .bytes = operand.count,
                       .replica = root,
                       .source = own ? operand.data[*own] : nullptr});
    }
    return group.Broadcast(operands, parts);
  });
}

absl::StatusOr<PerReplica> MirroredStrategy::AllGather(
    absl::Span<const TensorView> parts) const {
  MF_RETURN_IF_ERROR(CheckParts(*state_, parts));
  MF_ASSIGN_OR_RETURN(const std::vector<int64_t> rows,
                      SumOverWorkers(state_, OwnRows(*state_, parts)));
  const int64_t all_rows =
      std::accumulate(rows.begin(), rows.end(), int64_t{0});
  MF_ASSIGN_OR_RETURN(PerReplica whole,
                      AllocateZeros(state_, parts[0].dtype(), [&](int core) {
                        return parts[core].shape().Row().Stacked(all_rows);
                      }));
  MF_RETURN_IF_ERROR(AllGatherInto(whole, parts, rows));
  return whole;
}

absl::Status MirroredStrategy::AllGatherInto(
    const PerReplica& whole, absl::Span<const TensorView> parts,
    absl::Span<const int64_t> rows) const {
  const StrategyState& strategy = *state_;
  MF_RETURN_IF_ERROR(CheckParts(strategy, parts));
  MF_RETURN_IF_ERROR(CheckAll(strategy, "AllGather", {whole}, AnyDType));
  const std::vector<int64_t> own_rows = OwnRows(strategy, parts);
  const auto first_own = own_rows.begin() + strategy.first_replica();
  if (rows.size() != own_rows.size() || std::ranges::min(rows) < 0 ||
      !std::equal(first_own, first_own + replicas(),
                  rows.begin() + strategy.first_replica())) {
    return InvalidArgument(
        "AllGather: `rows` must have the first dimension of each of the ",
        own_rows.size(), " replicas of all workers");
  }
  const int64_t all_rows = std::accumulate(rows.begin(), rows.end(), int64_t{0},
                                           internal::SaturatingAdd);
  for (int core = 0; core < strategy.cores; ++core) {
    const Shape needed = parts[core].shape().Row().Stacked(all_rows);
    const MutableTensorView& given = whole.tensors()[core];
    if (given.dtype() != parts[0].dtype() || given.shape() != needed)
      return InvalidArgument("AllGather: the result is ", parts[0].dtype(),
                             needed, ", but is to go into ", given.dtype(),
                             given.shape());
  }
  return strategy.collectives->Run([&](CollectiveGroup& group, int core) {
    const int64_t row_bytes =
        internal::FieldBytes(parts[0].dtype(), parts[core].shape().Row());
    std::vector<internal::BroadcastPart> ranges;
    for (int64_t replica = 0, offset = 0; replica < std::ssize(rows);
         offset += rows[replica++] * row_bytes) {
      const std::optional<int> own = strategy.OwnReplica(replica);
      ranges.push_back(
          {.offset = offset,
           .bytes = rows[replica] * row_bytes,
           .replica = replica,
           .source = own ? parts[strategy.ReplicaCoreIndex(*own, core)].bytes()
                         : nullptr});
    }
    return group.Broadcast(
        std::array{OperandOf(strategy, whole, core, DType::kUInt8)}, ranges);
  });
}

}  // namespace mirrorfeed
