// How pipeline files, plans and saved states spell the enums of sharding, in
// the order of their enumerators. Saved states hold these, so none may change.

#ifndef MIRRORFEED_SHARDING_NAMES_H_
#define MIRRORFEED_SHARDING_NAMES_H_

#include <array>
#include <cstddef>
#include <string_view>

#include "mirrorfeed/remainder.h"
#include "mirrorfeed/workers.h"

namespace mirrorfeed::internal {

inline constexpr std::array kAutoShardPolicyNames = {"AUTO", "OFF", "FILE",
                                                     "DATA", "HINT"};
inline constexpr std::array kRemainderNames = {"keep", "drop", "pad"};
inline constexpr std::array kContextSplitNames = {"zigzag", "contiguous",
                                                  "none"};

inline std::string_view AutoShardPolicyName(AutoShardPolicy policy) {
  return kAutoShardPolicyNames[static_cast<size_t>(policy)];
}

inline std::string_view RemainderName(Remainder remainder) {
  return kRemainderNames[static_cast<size_t>(remainder)];
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_SHARDING_NAMES_H_
