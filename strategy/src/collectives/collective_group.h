#ifndef MIRRORFEED_STRATEGY_COLLECTIVES_COLLECTIVE_GROUP_H_
#define MIRRORFEED_STRATEGY_COLLECTIVES_COLLECTIVE_GROUP_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "strategy/src/collectives/transport.h"

namespace mirrorfeed::internal {

struct StrategyState;

// A tensor of each of this worker's replicas.
struct Operand {
  DType dtype = DType::kUInt8;  // One that NCCL has.
  int64_t count = 0;
  DType given_as = DType::kUInt8;
  absl::InlinedVector<std::byte*, 8> data = {};
};

// Bytes of an operand that one replica of any worker sends to all.
struct BroadcastPart {
  size_t operand = 0;
  int64_t offset = 0;
  int64_t bytes = 0;
  int64_t replica = 0;
  // Where they lie, if that replica is this worker's.
  const std::byte* source = nullptr;
};

// The same core of every replica: those that take part in a collective
// together. NCCL allows one rank for each GPU, so replicas that share a device
// are reduced into its first before the transport runs. For one thread at a
// time.
class CollectiveGroup {
 public:
  // `strategy` outlives it.
  CollectiveGroup(const StrategyState& strategy, int core);

  size_t device_count() const { return groups_.size(); }

  // Uses the trainer's communicators, one for each device in turn.
  absl::Status Adopt(std::span<ncclComm* const> communicators);
  // Refuses a graph that NCCL could not launch.
  absl::Status CheckNotCaptured() const;

  absl::Status AllReduce(std::span<const Operand> operands, ReduceOp op,
                         double divisor);
  // The operands are bytes, and the parts cover them.
  absl::Status Broadcast(std::span<const Operand> operands,
                         std::span<const BroadcastPart> parts);

 private:
  // The replicas on one device.
  using Group = std::vector<int>;

  // Makes the transport. The first collective calls it.
  absl::Status Connect();
  Stream& StreamOf(int replica) const;
  NcclSettings Settings() const;
  // Makes each group's first stream wait for its others, and the reverse.
  absl::Status Join();
  absl::Status Fork();
  // The part of `divisor` that is applied before the sum.
  double EarlyDivisor(const Operand& operand, double divisor) const;
  absl::Status DivideEach(const Operand& operand, double divisor) const;
  absl::Status ReduceIntoFirst(const Operand& operand, const Group& group,
                               ReduceOp op) const;
  absl::Status DivideIntoAll(const Operand& operand, const Group& group,
                             double divisor) const;
  absl::Status RunExchanges();

  const StrategyState& strategy_;
  const int core_;
  std::vector<Group> groups_;
  std::vector<int> group_of_replica_;
  bool is_connected_ = false;
  // By replica.
  std::vector<std::unique_ptr<Event>> events_;
  std::vector<Exchange> exchanges_;
  // Null if one device is all there is.
  std::unique_ptr<Transport> transport_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_COLLECTIVES_COLLECTIVE_GROUP_H_
