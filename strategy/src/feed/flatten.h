#ifndef MIRRORFEED_STRATEGY_SRC_FEED_FLATTEN_H_
#define MIRRORFEED_STRATEGY_SRC_FEED_FLATTEN_H_

#include <cstdint>

#include "absl/status/status.h"
#include "strategy/src/feed/blueprint.h"
#include "strategy/src/feed/slot.h"

namespace mirrorfeed::internal {

// Gives the flat fields of a filled slot their values and offsets.
absl::Status Flatten(const Blueprint& blueprint, Slot& slot);

// The spec of a flat field's values, of which there are `length` along the
// first axis. `field` is the field's, or that of its rows.
FieldSpec FlatValuesSpec(const FieldSpec& field, int64_t length);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_SRC_FEED_FLATTEN_H_
