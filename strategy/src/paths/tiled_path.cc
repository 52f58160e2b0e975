#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "strategy/src/paths/paths.h"
#include "strategy/src/paths/tiles.h"
#include "strategy/src/paths/two_pass_path.h"

namespace mirrorfeed::internal {
namespace {

// With one core to a replica, its tile is the whole tensor.
class TiledPath final : public TwoPassPath {
 public:
  TiledPath(size_t field, Region region, ReplicaFunctions functions,
            OpSharding sharding)
      : TwoPassPath(field, region),
        functions_(std::move(functions)),
        sharding_(std::move(sharding)) {}

  // 0 where a function refuses the share, which the second pass then reports.
  int64_t ExpectedBytes(const StepShape& shape, int64_t rows,
                        int core) const override {
    const absl::StatusOr<FieldSpec> whole =
        functions_.ResultFor(shape.ShareSpec(field(), rows));
    const std::optional<Tile> tile =
        whole.ok() ? sharding_.TileOf(whole->shape, core) : std::nullopt;
    return tile ? FieldBytes(whole->dtype, tile->shape) : 0;
  }

  absl::StatusOr<MapChain> BindFunctions(
      const FieldSpec& share) const override {
    return functions_.Bind(share);
  }

  Tensors TensorsOf(const FilledShare& share) const override {
    return {share.spec};
  }

  void Write(const FilledShare& share, const Tile& tile,
             std::span<std::byte* const> out) const override {
    CopyTile(share.spec.dtype, share.spec.shape, share.bytes, tile, out[0]);
  }

 private:
  const ReplicaFunctions functions_;
  const OpSharding sharding_;
};

}  // namespace

PathPtr MakeTiledPath(size_t field, Region region, ReplicaFunctions functions,
                      OpSharding sharding) {
  return std::make_shared<TiledPath>(field, region, std::move(functions),
                                     std::move(sharding));
}

}  // namespace mirrorfeed::internal
