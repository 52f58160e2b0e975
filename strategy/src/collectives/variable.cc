#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/checksum.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "mirrorfeed/strategy.h"
#include "strategy/src/collectives/collectives.h"
#include "strategy/src/collectives/operands.h"
#include "strategy/src/strategy_state.h"

namespace mirrorfeed {

absl::StatusOr<MirroredVariable> MirroredVariable::Create(
    const MirroredStrategy& strategy, const Tensor& initial) {
  MF_RETURN_IF_ERROR(initial.status());
  const internal::StrategyState& state = *strategy.state_;
  if (state.cluster != nullptr) {
    internal::Fingerprint fingerprint;
    fingerprint.Add("a variable",
                    internal::Concat(initial.dtype(), initial.shape()));
    MF_RETURN_IF_ERROR(
        state.cluster->control().Compare(fingerprint, "a variable"));
  }
  MF_ASSIGN_OR_RETURN(PerReplica copies,
                      strategy.Allocate(initial.dtype(), initial.shape()));
  for (int core = 0; core < state.cores && state.worker.index == 0; ++core)
    MF_RETURN_IF_ERROR(WriteTensor(state, copies, core, initial.bytes()));
  MF_RETURN_IF_ERROR(strategy.Broadcast({copies}));
  return MirroredVariable(strategy.state_, std::move(copies));
}

absl::Status MirroredVariable::Add(double scale,
                                   const PerReplica& reduced) const {
  MF_RETURN_IF_ERROR(CheckPerReplica(*state_, reduced));
  const MutableTensorView& value = copies_.tensors()[0];
  if (!internal::IsFloat(value.dtype()) && !internal::IsComplex(value.dtype()))
    return internal::InvalidArgument("Add needs floats, but the variable is ",
                                     value.dtype());
  for (const MutableTensorView& given : reduced.tensors()) {
    if (given.dtype() != value.dtype() || given.shape() != value.shape())
      return internal::InvalidArgument("cannot add ", given.dtype(),
                                       given.shape(), " to a variable of ",
                                       value.dtype(), value.shape());
  }
  // What an aborted collective leaves differs between replicas.
  MF_RETURN_IF_ERROR(state_->abort_signal.status());
  const DType dtype = *internal::ArithmeticTypeOf(value.dtype());
  for (size_t replica_core = 0; replica_core < state_->replica_cores.size();
       ++replica_core) {
    std::byte* const copy = copies_.tensors()[replica_core].bytes();
    MF_RETURN_IF_ERROR(state_->replica_cores[replica_core].stream->Launch(
        {.dtype = dtype,
         .count = value.byte_size() / DTypeSize(dtype),
         .weight = scale,
         .in_count = 2,
         .out_count = 1,
         .in = {copy, reduced.tensors()[replica_core].bytes()},
         .out = {copy}}));
  }
  return state_->SettleOnHost();
}

absl::StatusOr<Tensor> MirroredVariable::Read() const {
  return ReadTensor(*state_, copies_, 0);
}

absl::Status MirroredVariable::CheckIdentical() const {
  const int64_t replica_cores = std::ssize(state_->replica_cores);
  std::vector<int64_t> checksums(state_->worker.count * replica_cores);
  for (int replica_core = 0; replica_core < replica_cores; ++replica_core) {
    MF_ASSIGN_OR_RETURN(const Tensor copy,
                        ReadTensor(*state_, copies_, replica_core));
    checksums[state_->worker.index * replica_cores + replica_core] =
        internal::Checksum({reinterpret_cast<const char*>(copy.bytes()),
                            static_cast<size_t>(copy.byte_size())});
  }
  MF_ASSIGN_OR_RETURN(checksums, SumOverWorkers(state_, checksums));
  const auto other = std::ranges::find_if(
      checksums, [&](int64_t checksum) { return checksum != checksums[0]; });
  if (other == checksums.end()) return absl::OkStatus();
  return internal::DataLoss("the variable on replica ",
                            (other - checksums.begin()) / state_->cores,
                            " differs from that on replica 0");
}

}  // namespace mirrorfeed
