#include "strategy/src/collectives/operands.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/access.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/layout.h"
#include "strategy/src/strategy_state.h"
#include "strategy/src/upload.h"

namespace mirrorfeed::internal {
namespace {

struct DeviceTensors {
  explicit DeviceTensors(std::shared_ptr<StrategyState> owner)
      : strategy(std::move(owner)) {}
  DeviceTensors(const DeviceTensors&) = delete;
  DeviceTensors& operator=(const DeviceTensors&) = delete;
  ~DeviceTensors() { strategy->Synchronize().IgnoreError(); }

  std::shared_ptr<StrategyState> strategy;
  std::vector<Buffer> buffers;
};

}  // namespace

absl::Status CheckPerReplica(const StrategyState& strategy,
                             const PerReplica& values) {
  const std::vector<MutableTensorView>& tensors = values.tensors();
  if (tensors.size() != strategy.replica_cores.size())
    return InvalidArgument("there must be a tensor for each of the ",
                           strategy.replica_cores.size(),
                           strategy.cores > 1 ? " cores" : " replicas",
                           ", got ", tensors.size());
  for (size_t replica_core = 0; replica_core < tensors.size(); ++replica_core) {
    const MutableTensorView& own = tensors[replica_core];
    const MutableTensorView& first = tensors[replica_core % strategy.cores];
    if (own.dtype() == DType::kString || !own.shape().is_known() ||
        (own.bytes() == nullptr && own.byte_size() > 0)) {
      return InvalidArgument("replica ", replica_core / strategy.cores, " has ",
                             own.dtype(), own.shape(),
                             own.bytes() == nullptr ? " at null" : "",
                             ", which is not an array of numbers");
    }
    if (own.dtype() != first.dtype() || own.shape() != first.shape()) {
      return InvalidArgument("replica ", replica_core / strategy.cores, " has ",
                             own.dtype(), own.shape(), ", but replica 0 has ",
                             first.dtype(), first.shape());
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<DType> ArithmeticTypeOf(DType dtype) {
  if (dtype == DType::kBool || dtype == DType::kInt16 ||
      dtype == DType::kUInt16)
    return InvalidArgument(
        "NCCL cannot reduce ", dtype, "; use ",
        dtype == DType::kBool ? DType::kUInt8 : DType::kInt32);
  if (!IsComplex(dtype)) return dtype;
  return dtype == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
}

Operand OperandOf(const StrategyState& strategy, const PerReplica& values,
                  int core, DType dtype) {
  Operand operand = {dtype,
                     values.tensors()[core].byte_size() / DTypeSize(dtype),
                     values.tensors()[core].dtype()};
  for (int replica = 0; replica < strategy.replicas(); ++replica)
    operand.data.push_back(
        values.tensors()[strategy.ReplicaCoreIndex(replica, core)].bytes());
  return operand;
}

absl::StatusOr<std::vector<int64_t>> SumOverWorkers(
    const std::shared_ptr<StrategyState>& state,
    const std::vector<int64_t>& own) {
  if (state->worker.count == 1) return own;
  const auto strategy = Access::Make<MirroredStrategy>(state);
  MF_ASSIGN_OR_RETURN(const PerReplica sums,
                      strategy.Allocate(DType::kInt64, {std::ssize(own)}));
  MF_RETURN_IF_ERROR(WriteTensor(*state, sums, 0, own.data()));
  MF_RETURN_IF_ERROR(strategy.AllReduce(Reduction::kSum, {sums}));
  MF_ASSIGN_OR_RETURN(const Tensor result, strategy.Read(sums));
  return std::vector(result.data<int64_t>(),
                     result.data<int64_t>() + own.size());
}

absl::StatusOr<PerReplica> AllocateZeros(
    const std::shared_ptr<StrategyState>& strategy, DType dtype,
    absl::FunctionRef<Shape(int core)> shape) {
  const auto owner = std::make_shared<DeviceTensors>(strategy);
  std::vector<MutableTensorView> tensors;
  for (int replica_core = 0; replica_core < std::ssize(strategy->replica_cores);
       ++replica_core) {
    const Shape own = shape(replica_core % strategy->cores);
    if (dtype == DType::kString || !own.is_known())
      return InvalidArgument(dtype, own, " is not an array of numbers");
    const int64_t words = CeilDivide(FieldBytes(dtype, own), sizeof(uint64_t));
    MF_ASSIGN_OR_RETURN(
        owner->buffers.emplace_back(),
        strategy->DeviceOf(replica_core)
            .Allocate(SaturatingMultiply(std::max<int64_t>(words, 1),
                                         sizeof(uint64_t))));
    std::byte* const data =
        tensors.emplace_back(dtype, own, owner->buffers.back().data()).bytes();
    MF_RETURN_IF_ERROR(strategy->replica_cores[replica_core].stream->Launch(
        {.dtype = DType::kUInt64,
         .count = words,
         .out_count = 1,
         .out = {data}}));
  }
  // So that the trainer may write them from any stream.
  MF_RETURN_IF_ERROR(strategy->Synchronize());
  return PerReplica(std::move(tensors), owner);
}

absl::Status WriteTensor(const StrategyState& strategy,
                         const PerReplica& values, int replica_core,
                         const void* bytes) {
  const MutableTensorView& tensor = values.tensors()[replica_core];
  const UploadTarget target = {
      &strategy.DeviceOf(replica_core),
      strategy.replica_cores[replica_core].stream.get(), tensor.bytes()};
  return Upload({&target, 1}, *strategy.executor, bytes, tensor.byte_size());
}

absl::StatusOr<Tensor> ReadTensor(const StrategyState& strategy,
                                  const PerReplica& values, int replica_core) {
  const MutableTensorView& tensor = values.tensors()[replica_core];
  MF_RETURN_IF_ERROR(strategy.Synchronize());
  return Tensor::Create(
      tensor.dtype(), tensor.shape(), [&](const MutableTensorView& copy) {
        return copy.byte_size() == 0
                   ? absl::OkStatus()
                   : strategy.DeviceOf(replica_core)
                         .ReadBack(copy.bytes(), tensor.bytes(),
                                   copy.byte_size());
      });
}

}  // namespace mirrorfeed::internal
