#include "strategy/src/delivery/second_pass.h"

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/trace_scope.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/executor/executor.h"
#include "strategy/src/delivery/cu_seqlens.h"
#include "strategy/src/paths/two_pass_path.h"

namespace mirrorfeed::internal {
namespace {

class SecondPass {
 public:
  SecondPass(const PhysicalPlan& plan, Slot& slot)
      : plan_(plan), strategy_(*plan.strategy), slot_(slot) {}

  absl::Status Run() {
    BindFunctions();
    if (!std::ranges::all_of(works_, &MapChain::empty, &Work::maps))
      InParallel(std::ssize(works_),
                 [this](int64_t task) { RunFunctions(works_[task]); });
    EndAtFirstFailure();
    for (Work& work : works_) CutTiles(work);
    if (plan_.has_cu_seqlens()) MeasureCuSeqlens();
    MF_RETURN_IF_ERROR(PlaceTiles());
    if (plan_.has_cu_seqlens()) WriteCuSeqlens();
    InParallel(std::ssize(works_) * strategy_.cores, [this](int64_t task) {
      WriteTile(works_[task / strategy_.cores],
                static_cast<int>(task % strategy_.cores));
    });
    return absl::OkStatus();
  }

 private:
  // One replica's share of one field of one step.
  struct Work {
    int64_t step;
    int replica;
    const TwoPassPath* path;
    FilledShare share;
    MapChain maps;
    std::vector<std::byte*> results;  // Of each map.
    absl::Status status;
    // Indices of PhysicalPlan::tensors: the field, and any offsets.
    absl::InlinedVector<size_t, 2> tensors;
  };

  // A tile that needs an address.
  struct Unplaced {
    CoreTensor* tensor;
    size_t group;
    Region region;
    int64_t bytes;
  };

  void BindFunctions() {
    works_.reserve(slot_.second_pass_shares.size());
    for (const PlacedShare& placed : slot_.second_pass_shares) {
      // Steps from a failure on have not been written.
      if (placed.step >= std::ssize(slot_.steps)) break;
      const StepShape& shape = slot_.steps[placed.step];
      const int64_t rows = placed.share.padded;
      Work& work = works_.emplace_back(
          Work{placed.step,
               placed.replica,
               plan_.routes[placed.field].path->two_pass(),
               {&shape, rows, shape.ShareSpec(placed.field, rows),
                placed.rows.host}});
      bytes_ += rows * shape.row->bytes(placed.field);
      absl::StatusOr<MapChain> maps = work.path->BindFunctions(work.share.spec);
      work.status = maps.status();
      work.maps = std::move(maps).value_or(MapChain());
      for (const auto& map : work.maps) {
        work.share.spec = map->output->spec()[0];
        work.results.push_back(
            map->binding.run != nullptr
                ? slot_.arena.Allocate(map->output->total_bytes())
                : nullptr);
      }
    }
  }

  void RunFunctions(Work& work) const {
    Arena unused(slot_.arena.pool());  // They make only numbers.
    for (size_t i = 0; i < work.maps.size() && work.status.ok(); ++i) {
      if (work.results[i] == nullptr) continue;
      work.status = work.maps[i]->Run({1, std::span(&work.share.bytes, 1),
                                       std::span(&work.results[i], 1), unused});
      work.share.bytes = work.results[i];
    }
  }

  void EndAtFirstFailure() {
    const auto failed =
        std::ranges::find_if_not(works_, &absl::Status::ok, &Work::status);
    if (failed == works_.end()) return;
    const int64_t step = failed->step;
    slot_.EndAt(step, failed->status);
    std::erase_if(works_,
                  [step](const Work& work) { return work.step >= step; });
  }

  void CutTiles(Work& work) {
    const size_t field = work.path->field();
    const Route& route = plan_.routes[field];
    work.tensors.push_back(field);
    if (route.is_ragged) work.tensors.push_back(plan_.OffsetsOf(field));
    const TwoPassPath::Tensors wholes = work.path->TensorsOf(work.share);
    assert(wholes.size() == work.tensors.size());
    for (int core = 0; core < strategy_.cores; ++core) {
      const size_t group =
          strategy_
              .replica_cores[strategy_.ReplicaCoreIndex(work.replica, core)]
              .group;
      for (size_t i = 0; i < wholes.size(); ++i) {
        CoreTensor& tensor = At(work, core, work.tensors[i]);
        tensor = {route.sharding.TileOf(wholes[i].shape, core),
                  wholes[i].dtype};
        if (!tensor.tile) continue;
        unplaced_.push_back({&tensor, group, route.traits().region,
                             FieldBytes(tensor.dtype, tensor.tile->shape)});
      }
    }
  }

  // Calls `visit(values, tensor, group)` for each step and replica core.
  template <typename Visitor>
  void ForEachCuSeqlens(Visitor visit) const {
    for (int64_t step = 0; step < std::ssize(slot_.steps); ++step) {
      for (int i = 0; i < std::ssize(strategy_.replica_cores); ++i) {
        visit(CuSeqlens(plan_, slot_, step, i / strategy_.cores),
              slot_.core_tensors[plan_.CoreTensorIndex(
                  step, i, plan_.tensors.size() - 1)],
              strategy_.replica_cores[i].group);
      }
    }
  }

  void MeasureCuSeqlens() {
    FindSequences(plan_, slot_);
    ForEachCuSeqlens([this](const CuSeqlens& values, CoreTensor& tensor,
                            size_t group) {
      tensor = {OpSharding().TileOf({values.sequences() + 1}, 0),
                DType::kInt32};
      unplaced_.push_back({&tensor, group, plan_.cu_seqlens.traits().region,
                           values.value_count() * int64_t{sizeof(int32_t)}});
    });
  }

  void WriteCuSeqlens() const {
    ForEachCuSeqlens([](const CuSeqlens& values, const CoreTensor& tensor,
                        size_t /*group*/) {
      values.Write(reinterpret_cast<int32_t*>(tensor.address.host));
    });
  }

  absl::Status PlaceTiles() {
    std::vector<RegionSizes> needed(strategy_.groups.size());
    for (const Unplaced& tile : unplaced_) {
      needed[tile.group].AddRange(tile.region, tile.bytes);
      bytes_ += tile.bytes;
    }
    for (size_t group = 0; group < needed.size(); ++group) {
      MF_RETURN_IF_ERROR(slot_.MakeRoom(plan_, group,
                                        slot_.groups[group].second_pass_buffers,
                                        needed[group]));
    }
    for (const Unplaced& tile : unplaced_)
      tile.tensor->address = slot_.groups[tile.group].second_pass_buffers.Take(
          tile.region, tile.bytes);
    return absl::OkStatus();
  }

  void WriteTile(const Work& work, int core) const {
    const std::optional<Tile>& tile = At(work, core, work.tensors[0]).tile;
    if (!tile) return;
    FieldPointers out;
    for (const size_t tensor : work.tensors)
      out.push_back(At(work, core, tensor).address.host);
    work.path->Write(work.share, *tile, out);
  }

  void InParallel(int64_t tasks, absl::FunctionRef<void(int64_t)> run) const {
    constexpr int64_t kBytesPerThread = int64_t{256} << 10;
    if (tasks == 0) return;
    const auto job = std::make_shared<Job>(tasks, [run](int64_t task) {
      const TraceScope finishing(Meter::kSecondPass);
      run(task);
    });
    strategy_.executor->Share(job, 1 + bytes_ / kBytesPerThread);
    job->Finish();
  }

  CoreTensor& At(const Work& work, int core, size_t tensor) const {
    return slot_.core_tensors[plan_.CoreTensorIndex(
        work.step, strategy_.ReplicaCoreIndex(work.replica, core), tensor)];
  }

  const PhysicalPlan& plan_;
  const StrategyState& strategy_;
  Slot& slot_;
  std::vector<Work> works_;
  std::vector<Unplaced> unplaced_;
  int64_t bytes_ = 0;  // About how much work there is.
};

}  // namespace

absl::Status RunSecondPass(const PhysicalPlan& plan, Slot& slot) {
  return slot.second_pass_shares.empty() && !plan.has_cu_seqlens()
             ? absl::OkStatus()
             : SecondPass(plan, slot).Run();
}

}  // namespace mirrorfeed::internal
