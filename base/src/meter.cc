#include "base/interface/meter.h"

#include <array>

namespace mirrorfeed::internal {

const char* NameOf(Meter meter) {
  constexpr std::array kNames = {"laying out steps",
                                 "gathering rows",
                                 "finishing each replica's share",
                                 "queueing work for the devices",
                                 "reading files",
                                 "checking and unpacking records",
                                 "decoding row groups and chunks",
                                 "waiting for reads",
                                 "waiting for the devices",
                                 "waiting for the other workers",
                                 "waiting for the other threads",
                                 "resting, with all buffers full",
                                 "resting, until the trainer asks",
                                 "the trainer waits for a step"};
  static_assert(kNames.size() == IndexOf(Meter::kFirstStage));
  return kNames[IndexOf(meter)];
}

}  // namespace mirrorfeed::internal
