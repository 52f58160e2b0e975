#include <memory>

#include "strategy/src/paths/paths.h"

namespace mirrorfeed::internal {
namespace {

// The fill writes the trainer's tensors themselves.
class DirectPath final : public DeliveryPath {
 public:
  DirectPath(size_t field, Region region)
      : DeliveryPath(field, {.region = region}) {}

  ShareLayout LayOut(const StepShape& shape, const Share& share,
                     int /*core*/) const override {
    return {.rows = RowsIn(traits().region, shape, share.padded)};
  }
};

}  // namespace

PathPtr MakeInPlacePath(size_t field) {
  return std::make_shared<DirectPath>(field, Region::kHost);
}

PathPtr MakeStagedPath(size_t field) {
  return std::make_shared<DirectPath>(field, Region::kStaged);
}

}  // namespace mirrorfeed::internal
