// Device names, and how a field is laid over the cores of a replica. Plain
// values. Every mistake is InvalidArgument.

#ifndef MIRRORFEED_PLACEMENT_H_
#define MIRRORFEED_PLACEMENT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mirrorfeed/tensor.h"

namespace mirrorfeed {

// Such as "/job:trainer/task:2/device:GPU:3". Any part may be unset.
struct DeviceName {
  // Parts come in any order, and the last of a kind counts. "*" unsets one, and
  // "/gpu:0" and "/cpu:0" are short for "/device:GPU:0" and "/device:CPU:0".
  static absl::StatusOr<DeviceName> Parse(std::string_view name);
  std::string ToString() const;

  bool operator==(const DeviceName&) const = default;

  std::optional<std::string> job = std::nullopt;
  std::optional<int> replica = std::nullopt;
  std::optional<int> task = std::nullopt;
  std::optional<std::string> type = std::nullopt;
  std::optional<int> id = std::nullopt;
};

// The part of a tensor that starts at `start` on each axis.
struct Tile {
  bool operator==(const Tile&) const = default;

  Shape start;
  Shape shape;
};

// Which core holds which part of a tensor, as in XLA.
class OpSharding {
 public:
  enum class Kind : uint8_t { kReplicated, kMaximal, kTiled, kTuple };

  // A grid with a count of tiles for each axis, and the cores that fill it in
  // row-major order.
  struct Grid {
    bool operator==(const Grid&) const = default;

    std::vector<int64_t> tiles;
    std::vector<int64_t> cores = {};
    // In place of `cores`: 0, 1, 2, … laid out in this shape, and transposed.
    std::vector<int64_t> iota_shape = {};
    std::vector<int64_t> iota_permutation = {};
    // There is one axis more, along which cores hold the same tile.
    bool replicates_last_axis = false;
  };

  // Replicated: every core holds the whole.
  OpSharding() = default;
  // That core holds the whole, and the others nothing.
  static absl::StatusOr<OpSharding> Maximal(int64_t core);
  // The result is normalised as XLA does it, and so may be of another kind.
  static absl::StatusOr<OpSharding> Tiled(Grid grid);
  // One for each of several tensors. None may be a tuple.
  static absl::StatusOr<OpSharding> Tuple(std::vector<OpSharding> leaves);

  // XLA's text form, such as "{devices=[1,2]0,1}", and its protobuf.
  static absl::StatusOr<OpSharding> Parse(std::string_view text);
  static absl::StatusOr<OpSharding> ParseWire(std::string_view bytes);
  std::string ToString() const;
  std::string ToWire() const;

  Kind kind() const { return kind_; }
  // Its `cores` are always listed. A maximal sharding has one tile.
  const Grid& grid() const { return grid_; }
  const std::vector<OpSharding>& leaves() const { return leaves_; }

  // Whether it fits one tensor of this rank on so many cores.
  absl::Status Validate(int64_t rank, int64_t cores) const;

  // None if the core holds nothing. Each tile but the last ones on an axis has
  // ceil(length / tiles), so those may be empty. It must fit the shape.
  std::optional<Tile> TileOf(const Shape& shape, int64_t core) const;

  bool operator==(const OpSharding&) const = default;

 private:
  Kind kind_ = Kind::kReplicated;
  Grid grid_;
  std::vector<OpSharding> leaves_;
};

// Where a field is placed, as a node of a TensorFlow graph is.
struct Placement {
  std::string requested_device = {};
  // If not empty, this counts in place of the requested one.
  std::string assigned_device = {};
  // An OpSharding in its wire form.
  std::optional<std::string> sharding = std::nullopt;
};

// `sharding` if there is one; or else maximal, for a device whose type has
// "REPLICATED_CORE" in it and which has an id; or else none. A malformed name
// is always an error.
absl::StatusOr<std::optional<OpSharding>> ParseShardingFromDevice(
    std::string_view device, int64_t cores_per_replica,
    std::optional<OpSharding> sharding = std::nullopt);
absl::StatusOr<std::optional<OpSharding>> ParseShardingFromDevice(
    const Placement& placement, int64_t cores_per_replica);

// Assigns `to` the device of `from`, and gives it that one's sharding if it has
// any.
void CopyPlacement(const Placement& from, Placement& to);

}  // namespace mirrorfeed

#endif  // MIRRORFEED_PLACEMENT_H_
