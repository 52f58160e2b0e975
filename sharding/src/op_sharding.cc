#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/placement.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed {
namespace {

using internal::InvalidArgument;
using Numbers = std::vector<int64_t>;

// A short iota stands for a list, which is then written out.
constexpr int64_t kMaxCores = 65536;

std::string Listed(const Numbers& numbers) {
  return "[" + absl::StrJoin(numbers, ",") + "]";
}

absl::StatusOr<int64_t> CoresIn(const Numbers& shape) {
  if (!shape.empty() && std::ranges::min(shape) >= 1 &&
      Shape(shape).value_count() <= kMaxCores)
    return Shape(shape).value_count();
  return InvalidArgument(Listed(shape),
                         " must have an axis, none below 1, and at most ",
                         kMaxCores, " places");
}

// Leaves out axes of 1, and joins those that stay neighbours.
void Shorten(Numbers& shape, Numbers& order) {
  const auto remove = [&](int64_t axis) {
    shape.erase(shape.begin() + axis);
    std::erase(order, axis);
    for (int64_t& other : order) other -= other > axis ? 1 : 0;
  };
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0 && shape.size() > 1;
       --axis) {
    if (shape[axis] == 1) remove(axis);
  }
  for (size_t k = order.size() - 1; k > 0; --k) {
    if (order[k] != order[k - 1] + 1) continue;
    shape[order[k - 1]] *= shape[order[k]];
    remove(order[k]);
  }
}

absl::Status ExpandIota(OpSharding::Grid& grid) {
  Numbers& shape = grid.iota_shape;
  Numbers& order = grid.iota_permutation;
  if (!grid.cores.empty())
    return InvalidArgument("it has both a list of cores and an iota");
  constexpr size_t kMaxAxes = 64;
  MF_ASSIGN_OR_RETURN(const int64_t count, CoresIn(shape));
  Numbers axes(std::min(shape.size(), kMaxAxes));
  std::iota(axes.begin(), axes.end(), 0);
  if (shape.size() > kMaxAxes || !std::ranges::is_permutation(order, axes)) {
    return InvalidArgument(
        "the iota ", Listed(shape), " must have at most ", kMaxAxes,
        " axes, and a transposition that names each once, got ", Listed(order));
  }
  Shorten(shape, order);
  for (int64_t place = 0; place < count; ++place) {
    int64_t core = 0;
    for (int64_t k = std::ssize(order) - 1, rest = place; k >= 0;
         rest /= shape[order[k--]]) {
      core += rest % shape[order[k]] *
              Shape(std::span(shape).subspan(order[k] + 1)).value_count();
    }
    grid.cores.push_back(core);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<OpSharding> OpSharding::Maximal(int64_t core) {
  if (core < 0) return InvalidArgument("core ", core, " is negative");
  OpSharding sharding;
  sharding.kind_ = Kind::kMaximal;
  sharding.grid_ = {{1}, {core}};
  return sharding;
}

absl::StatusOr<OpSharding> OpSharding::Tiled(Grid grid) {
  const bool is_iota =
      !grid.iota_shape.empty() || !grid.iota_permutation.empty();
  if (is_iota) MF_RETURN_IF_ERROR(ExpandIota(grid));
  MF_ASSIGN_OR_RETURN(const int64_t places, CoresIn(grid.tiles));
  if (places != std::ssize(grid.cores)) {
    return InvalidArgument("the grid ", Listed(grid.tiles), " needs ", places,
                           " cores, but has ", grid.cores.size());
  }
  if (const int64_t lowest = std::ranges::min(grid.cores); lowest < 0)
    return InvalidArgument("core ", lowest, " is negative");
  if (grid.replicates_last_axis) {
    const int64_t group = grid.tiles.back();
    if (group == places) return OpSharding();
    for (auto first = grid.cores.begin(); !is_iota && first != grid.cores.end();
         first += group)
      std::sort(first, first + group);
    if (group == 1) grid.tiles.pop_back();
    grid.replicates_last_axis = group > 1;
  }
  OpSharding sharding;
  sharding.kind_ = Kind::kTiled;
  sharding.grid_ = std::move(grid);
  return sharding;
}

absl::StatusOr<OpSharding> OpSharding::Tuple(std::vector<OpSharding> leaves) {
  if (std::ranges::count(leaves, Kind::kTuple, &OpSharding::kind) > 0)
    return InvalidArgument("a tuple is a flat list, with no tuple in it");
  OpSharding sharding;
  sharding.kind_ = Kind::kTuple;
  sharding.leaves_ = std::move(leaves);
  return sharding;
}

absl::Status OpSharding::Validate(int64_t rank, int64_t cores) const {
  if (kind_ == Kind::kReplicated) return absl::OkStatus();
  if (kind_ == Kind::kTuple)
    return InvalidArgument(ToString(),
                           " is a tuple, and cannot place one tensor");
  Numbers sorted = grid_.cores;
  std::ranges::sort(sorted);
  if (sorted.back() >= cores) {
    return InvalidArgument(ToString(), " names core ", sorted.back(),
                           ", but cores_per_replica is ", cores,
                           "; name lower cores, or raise that");
  }
  if (const auto twice = std::ranges::adjacent_find(sorted);
      twice != sorted.end()) {
    return InvalidArgument(ToString(), " names core ", *twice,
                           " twice; name each core once");
  }
  if (kind_ == Kind::kMaximal) return absl::OkStatus();
  if (const int64_t axes =
          std::ssize(grid_.tiles) - (grid_.replicates_last_axis ? 1 : 0);
      axes != rank) {
    return InvalidArgument(ToString(), " cuts ", axes,
                           " axes, but the tensor has ", rank,
                           "; give a count of tiles for each, the rows first");
  }
  if (std::ssize(sorted) == cores && cores > 1) return absl::OkStatus();
  return InvalidArgument(ToString(), " has ", sorted.size(),
                         " cores, but a grid must have more than one, and all ",
                         cores,
                         " of cores_per_replica; see last_tile_dim_replicate");
}

std::optional<Tile> OpSharding::TileOf(const Shape& shape, int64_t core) const {
  Tile tile = {shape, shape};
  std::ranges::fill(tile.start, 0);
  if (kind_ == Kind::kReplicated) return tile;
  int64_t place = std::ranges::find(grid_.cores, core) - grid_.cores.begin();
  if (place == std::ssize(grid_.cores)) return std::nullopt;
  if (kind_ == Kind::kMaximal) return tile;
  if (grid_.replicates_last_axis) place /= grid_.tiles.back();
  for (size_t axis = shape.size(); axis-- > 0; place /= grid_.tiles[axis]) {
    const int64_t each = internal::CeilDivide(shape[axis], grid_.tiles[axis]);
    tile.start[axis] =
        std::min(internal::SaturatingMultiply(place % grid_.tiles[axis], each),
                 shape[axis]);
    tile.shape[axis] = std::min(each, shape[axis] - tile.start[axis]);
  }
  return tile;
}

}  // namespace mirrorfeed
