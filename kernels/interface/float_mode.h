#ifndef MIRRORFEED_KERNELS_FLOAT_MODE_H_
#define MIRRORFEED_KERNELS_FLOAT_MODE_H_

#include <cfenv>

namespace mirrorfeed::internal {

// While one lives, its thread rounds as IEEE 754 does by default. A trainer may
// flush denormals to zero, which must not show in a row whichever thread writes
// it.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    fegetmode(&outer_);
    fesetmode(FE_DFL_MODE);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() { fesetmode(&outer_); }

 private:
  femode_t outer_ = {};
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_FLOAT_MODE_H_
