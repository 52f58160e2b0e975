#include "strategy/src/delivery/second_pass.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/trace_scope.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/executor/executor.h"
#include "strategy/src/delivery/flat_share.h"
#include "strategy/src/delivery/tiles.h"

namespace mirrorfeed::internal {
namespace {

class SecondPass {
 public:
  SecondPass(const PhysicalPlan& plan, Slot& slot)
      : plan_(plan), strategy_(*plan.strategy), slot_(slot) {}

  absl::Status Run() {
    // Steps after a failure have not been written.
    DropSharesFrom(std::ssize(slot_.steps));
    ApplyFunctions();
    for (const Work& work : works_) ListTensors(work);
    MF_RETURN_IF_ERROR(GiveAddresses());
    InParallel(std::ssize(works_) * strategy_.cores, [this](int64_t task) {
      WriteTensor(works_[task / strategy_.cores],
                  static_cast<int>(task % strategy_.cores));
    });
    return absl::OkStatus();
  }

 private:
  struct Work {
    LateShare share;
    // After the functions.
    FieldSpec spec;
    MapChain maps;
    std::vector<std::byte*> results;  // Of each map.
    absl::Status status;
  };

  void DropSharesFrom(int64_t step) {
    std::erase_if(slot_.late_shares, [step](const LateShare& share) {
      return share.step >= step;
    });
    std::erase_if(works_,
                  [step](const Work& work) { return work.share.step >= step; });
  }

  void ApplyFunctions() {
    for (const LateShare& share : slot_.late_shares) {
      Work& work = works_.emplace_back(Work{
          share, slot_.steps[share.step].ShareSpec(share.field, share.rows)});
      bytes_ += share.rows * slot_.steps[share.step].row->bytes(share.field);
      absl::StatusOr<MapChain> maps =
          plan_.routes[share.field].BindPerReplica(work.spec);
      work.status = maps.status();
      work.maps = std::move(maps).value_or(MapChain());
      for (const auto& map : work.maps) {
        work.spec = map->output->spec()[0];
        work.results.push_back(
            map->binding.run != nullptr
                ? slot_.arena.Allocate(map->output->total_bytes())
                : nullptr);
      }
    }
    if (!plan_.options.per_replica.empty())
      InParallel(std::ssize(works_),
                 [this](int64_t task) { RunMaps(works_[task]); });
    const auto failed =
        std::ranges::find_if_not(works_, &absl::Status::ok, &Work::status);
    if (failed == works_.end()) return;
    slot_.range.error = failed->status;
    slot_.steps.resize(failed->share.step);
    DropSharesFrom(failed->share.step);
  }

  void RunMaps(Work& work) const {
    Arena unused(slot_.arena.pool());  // They make only numbers.
    for (size_t i = 0; i < work.maps.size() && work.status.ok(); ++i) {
      if (work.results[i] == nullptr) continue;
      work.status = work.maps[i]->Run({1, std::span(&work.share.bytes, 1),
                                       std::span(&work.results[i], 1), unused});
      work.share.bytes = work.results[i];
    }
  }

  void ListTensors(const Work& work) {
    const LateShare& share = work.share;
    const Route& route = plan_.routes[share.field];
    const FieldSpec spec = route.is_flat ? Flat(share).ValuesSpec() : work.spec;
    for (int core = 0; core < strategy_.cores; ++core) {
      List(share, core, share.field, spec);
      if (route.is_flat)
        List(share, core, OffsetsOf(share.field),
             {.dtype = DType::kInt64, .shape = Flat(share).offsets_shape()});
    }
  }

  void List(const LateShare& share, int core, size_t tensor,
            const FieldSpec& whole) {
    const Route& route = plan_.routes[share.field];
    ListedTensor& listed = At(share, core, tensor) = {
        route.sharding.TileOf(whole.shape, core), whole.dtype};
    if (!listed.tile) return;
    placed_.push_back(
        {&listed,
         strategy_
             .replica_cores[strategy_.ReplicaCoreIndex(share.replica, core)]
             .group,
         route.region, FieldBytes(whole.dtype, listed.tile->shape)});
  }

  absl::Status GiveAddresses() {
    std::vector<RegionSizes> needed(strategy_.groups.size());
    for (const Placed& placed : placed_) {
      needed[placed.group][placed.region] += Footprint(placed.bytes);
      bytes_ += placed.bytes;
    }
    for (size_t group = 0; group < needed.size(); ++group) {
      if (slot_.late_groups[group].Holds(needed[group])) continue;
      MF_RETURN_IF_ERROR(slot_.AwaitIdle());
      MF_RETURN_IF_ERROR(
          slot_.late_groups[group].Reserve(plan_, group, needed[group]));
    }
    for (const Placed& placed : placed_)
      placed.tensor->address =
          slot_.late_groups[placed.group].Take(placed.region, placed.bytes);
    return absl::OkStatus();
  }

  void WriteTensor(const Work& work, int core) {
    const LateShare& share = work.share;
    const ListedTensor& tensor = At(share, core, share.field);
    if (!tensor.tile) return;
    if (plan_.routes[share.field].is_flat) {
      Flat(share).Write(
          tensor.address.host,
          reinterpret_cast<int64_t*>(
              At(share, core, OffsetsOf(share.field)).address.host));
    } else {
      CopyTile(work.spec.dtype, work.spec.shape, share.bytes, *tensor.tile,
               tensor.address.host);
    }
  }

  void InParallel(int64_t tasks, absl::FunctionRef<void(int64_t)> run) const {
    constexpr int64_t kBytesPerThread = int64_t{256} << 10;
    const auto job = std::make_shared<Job>(tasks, [run](int64_t task) {
      const TraceScope finishing(Meter::kSecondPass);
      run(task);
    });
    strategy_.executor->Share(job, 1 + bytes_ / kBytesPerThread);
    job->Finish();
  }

  FlatShare Flat(const LateShare& share) const {
    return {slot_.steps[share.step], share};
  }

  size_t OffsetsOf(size_t field) const {
    return plan_.routes.size() + (std::ranges::find(plan_.flat_fields, field) -
                                  plan_.flat_fields.begin());
  }

  ListedTensor& At(const LateShare& share, int core, size_t tensor) const {
    return slot_.listed[plan_.ListedAt(
        share.step, strategy_.ReplicaCoreIndex(share.replica, core), tensor)];
  }

  struct Placed {
    ListedTensor* tensor;
    size_t group;
    Region region;
    int64_t bytes;
  };

  const PhysicalPlan& plan_;
  const StrategyState& strategy_;
  Slot& slot_;
  std::vector<Work> works_;
  std::vector<Placed> placed_;
  int64_t bytes_ = 0;  // About how much work there is.
};

}  // namespace

absl::Status RunSecondPass(const PhysicalPlan& plan, Slot& slot) {
  return slot.late_shares.empty() ? absl::OkStatus()
                                  : SecondPass(plan, slot).Run();
}

}  // namespace mirrorfeed::internal
