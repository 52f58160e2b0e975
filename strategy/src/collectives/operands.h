// Between the tensors that trainers see and the operands of collective groups.

#ifndef MIRRORFEED_STRATEGY_COLLECTIVES_OPERANDS_H_
#define MIRRORFEED_STRATEGY_COLLECTIVES_OPERANDS_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mirrorfeed/collectives.h"
#include "strategy/src/collectives/collective_group.h"

namespace mirrorfeed::internal {

// Refuses tensors that are not one for each replica core, or not alike on all
// replicas.
absl::Status CheckPerReplica(const StrategyState& strategy,
                             const PerReplica& values);

// The dtype that one is computed in: its own, or that of a complex value's
// parts.
absl::StatusOr<DType> ArithmeticTypeOf(DType dtype);

// Those of one core, as so many of `dtype`.
Operand OperandOf(const StrategyState& strategy, const PerReplica& values,
                  int core, DType dtype);

// The sums of each worker's numbers. It waits.
absl::StatusOr<std::vector<int64_t>> SumOverWorkers(
    const std::shared_ptr<StrategyState>& state,
    const std::vector<int64_t>& own);

// Zeros, whose shape may differ by core.
absl::StatusOr<PerReplica> AllocateZeros(
    const std::shared_ptr<StrategyState>& strategy, DType dtype,
    absl::FunctionRef<Shape(int core)> shape);

// Copies as many bytes as it has to one replica core's tensor, and waits.
absl::Status WriteTensor(const StrategyState& strategy,
                         const PerReplica& values, int replica_core,
                         const void* bytes);
absl::StatusOr<Tensor> ReadTensor(const StrategyState& strategy,
                                  const PerReplica& values, int replica_core);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_COLLECTIVES_OPERANDS_H_
