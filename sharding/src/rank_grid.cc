#include "sharding/interface/rank_grid.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

struct GridAxis {
  std::string_view name;
  ParallelRank* place;
  bool is_ordered = false;
};

absl::StatusOr<ParallelRanks> SizesAmong(int64_t workers, int64_t tensor,
                                         int64_t context, int64_t pipeline) {
  int64_t together = 1;
  for (const auto& [name, size] : {std::pair("tensor_parallel", tensor),
                                   std::pair("context_parallel", context),
                                   std::pair("pipeline_parallel", pipeline)}) {
    if (size < 1)
      return InvalidArgument(name, " must be at least 1, got ", size);
    together = SaturatingMultiply(together, size);
  }
  if (workers % together != 0) {
    return InvalidArgument(
        "tensor_parallel ", tensor, ", context_parallel ", context,
        " and pipeline_parallel ", pipeline, " need a multiple of ", together,
        " workers, got ", workers,
        "; start a process for each GPU, or give the number of workers");
  }
  return ParallelRanks{.data = {.size = workers / together},
                       .tensor = {.size = tensor},
                       .context = {.size = context},
                       .pipeline = {.size = pipeline}};
}

}  // namespace

absl::StatusOr<RankGrid> RankGrid::Place(const Worker& worker, int64_t tensor,
                                         int64_t context, int64_t pipeline,
                                         std::string_view order) {
  RankGrid grid;
  MF_ASSIGN_OR_RETURN(grid.ranks,
                      SizesAmong(worker.count, tensor, context, pipeline));
  // Expert ranks have rows of their own, so Megatron counts them among the data
  // ranks, and gives their axis the size 1.
  ParallelRank experts;
  std::array<GridAxis, 5> axes = {{{"tp", &grid.ranks.tensor},
                                   {"cp", &grid.ranks.context},
                                   {"ep", &experts},
                                   {"dp", &grid.ranks.data},
                                   {"pp", &grid.ranks.pipeline}}};
  const std::vector<std::string> names =
      absl::StrSplit(absl::AsciiStrToLower(std::string(order)), '-');
  int64_t stride = 1;
  std::vector<std::string> sizes;
  for (const std::string& name : names) {
    auto* const axis = std::ranges::find(axes, name, &GridAxis::name);
    if (axis == axes.end() || std::exchange(axis->is_ordered, true)) {
      return InvalidArgument(
          "rank_order must have each of tp, cp, ep, dp and pp at most once, as "
          "in tp-cp-dp-pp, got '",
          order, "'");
    }
    ParallelRank& place = *axis->place;
    place.rank = worker.index / stride % place.size;
    if (&place == &grid.ranks.data) grid.leader = place.rank * stride;
    stride *= place.size;
    if (place.size > 1) sizes.push_back(Concat(name, " ", place.size));
  }
  grid.axes = absl::StrJoin(sizes, ", ");
  for (const GridAxis& axis : axes) {
    if (!axis.is_ordered && axis.place->size > 1)
      return InvalidArgument("rank_order '", order, "' leaves out ", axis.name,
                             ", which has ", axis.place->size, " ranks");
  }
  return grid;
}

}  // namespace mirrorfeed::internal
