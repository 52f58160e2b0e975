#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/interface/arithmetic.h"
#include "strategy/src/paths/paths.h"

namespace mirrorfeed::internal {
namespace {

class CuSeqlensPath final : public DeliveryPath {
 public:
  CuSeqlensPath(size_t field, Region region)
      : DeliveryPath(field, {.region = region, .has_tiles = true}) {}

  // As if each token were a sequence, so that dense rows never grow a slot.
  // Only what is used is copied.
  ShareLayout LayOut(const StepShape& shape, const Share& share,
                     int /*core*/) const override {
    const Shape& row = shape.row->spec()[field()].shape;
    const int64_t values = SaturatingAdd(
        SaturatingMultiply(share.padded, IsDynamic(row) ? 2 : row[0] + 1), 1);
    return {.tensor = {{traits().region,
                        SaturatingMultiply(values, sizeof(int32_t))}}};
  }
};

}  // namespace

PathPtr MakeCuSeqlensPath(size_t field, Region region) {
  return std::make_shared<CuSeqlensPath>(field, region);
}

}  // namespace mirrorfeed::internal
