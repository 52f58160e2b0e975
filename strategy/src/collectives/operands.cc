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
#include "strategy/interface/strategy_state.h"
#include "strategy/src/upload.h"

namespace mirrorfeed::internal {
namespace {

struct DeviceTensors {
  explicit DeviceTensors(std::shared_ptr<Mirror> owner)
      : mirror(std::move(owner)) {}
  DeviceTensors(const DeviceTensors&) = delete;
  DeviceTensors& operator=(const DeviceTensors&) = delete;
  ~DeviceTensors() { mirror->Synchronize().IgnoreError(); }

  std::shared_ptr<Mirror> mirror;
  std::vector<Buffer> buffers;
};

}  // namespace

absl::Status CheckPerReplica(const Mirror& mirror, const PerReplica& values) {
  const std::vector<MutableTensorView>& tensors = values.tensors();
  if (tensors.size() != mirror.members.size())
    return InvalidArgument(
        "there must be a tensor for each of the ", mirror.members.size(),
        mirror.cores > 1 ? " cores" : " replicas", ", got ", tensors.size());
  for (size_t member = 0; member < tensors.size(); ++member) {
    const MutableTensorView& own = tensors[member];
    const MutableTensorView& first = tensors[member % mirror.cores];
    if (own.dtype() == DType::kString || !own.shape().is_known() ||
        (own.bytes() == nullptr && own.byte_size() > 0)) {
      return InvalidArgument("replica ", member / mirror.cores, " has ",
                             own.dtype(), own.shape(),
                             own.bytes() == nullptr ? " at null" : "",
                             ", which is not an array of numbers");
    }
    if (own.dtype() != first.dtype() || own.shape() != first.shape()) {
      return InvalidArgument("replica ", member / mirror.cores, " has ",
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

Operand OperandOf(const Mirror& mirror, const PerReplica& values, int core,
                  DType dtype) {
  Operand operand = {dtype,
                     values.tensors()[core].byte_size() / DTypeSize(dtype),
                     values.tensors()[core].dtype()};
  for (int replica = 0; replica < mirror.replicas(); ++replica)
    operand.data.push_back(
        values.tensors()[mirror.MemberOf(replica, core)].bytes());
  return operand;
}

absl::StatusOr<std::vector<int64_t>> SumOverWorkers(
    const std::shared_ptr<Mirror>& mirror, const std::vector<int64_t>& own) {
  if (mirror->worker.count == 1) return own;
  const auto strategy = Access::Make<MirroredStrategy>(mirror);
  MF_ASSIGN_OR_RETURN(const PerReplica sums,
                      strategy.Allocate(DType::kInt64, {std::ssize(own)}));
  MF_RETURN_IF_ERROR(WriteTensor(*mirror, sums, 0, own.data()));
  MF_RETURN_IF_ERROR(strategy.AllReduce(Reduction::kSum, {sums}));
  MF_ASSIGN_OR_RETURN(const Tensor result, strategy.Read(sums));
  return std::vector(result.data<int64_t>(),
                     result.data<int64_t>() + own.size());
}

absl::StatusOr<PerReplica> AllocateZeros(
    const std::shared_ptr<Mirror>& mirror, DType dtype,
    absl::FunctionRef<Shape(int core)> shape) {
  const auto owner = std::make_shared<DeviceTensors>(mirror);
  std::vector<MutableTensorView> tensors;
  for (int member = 0; member < std::ssize(mirror->members); ++member) {
    const Shape own = shape(member % mirror->cores);
    if (dtype == DType::kString || !own.is_known())
      return InvalidArgument(dtype, own, " is not an array of numbers");
    const int64_t words = CeilDivide(FieldBytes(dtype, own), sizeof(uint64_t));
    MF_ASSIGN_OR_RETURN(owner->buffers.emplace_back(),
                        mirror->DeviceOf(member).Allocate(SaturatingMultiply(
                            std::max<int64_t>(words, 1), sizeof(uint64_t))));
    std::byte* const data =
        tensors.emplace_back(dtype, own, owner->buffers.back().data()).bytes();
    MF_RETURN_IF_ERROR(
        mirror->members[member].stream->Launch({.dtype = DType::kUInt64,
                                                .count = words,
                                                .out_count = 1,
                                                .out = {data}}));
  }
  // So that the trainer may write them from any stream.
  MF_RETURN_IF_ERROR(mirror->Synchronize());
  return PerReplica(std::move(tensors), owner);
}

absl::Status WriteTensor(const Mirror& mirror, const PerReplica& values,
                         int member, const void* bytes) {
  const MutableTensorView& tensor = values.tensors()[member];
  const UploadTarget target = {&mirror.DeviceOf(member),
                               mirror.members[member].stream.get(),
                               tensor.bytes()};
  return Upload({&target, 1}, *mirror.executor, bytes, tensor.byte_size());
}

absl::StatusOr<Tensor> ReadTensor(const Mirror& mirror,
                                  const PerReplica& values, int member) {
  const MutableTensorView& tensor = values.tensors()[member];
  MF_RETURN_IF_ERROR(mirror.Synchronize());
  return Tensor::Create(
      tensor.dtype(), tensor.shape(), [&](const MutableTensorView& copy) {
        return copy.byte_size() == 0
                   ? absl::OkStatus()
                   : mirror.DeviceOf(member).ReadBack(
                         copy.bytes(), tensor.bytes(), copy.byte_size());
      });
}

}  // namespace mirrorfeed::internal
