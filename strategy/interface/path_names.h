// How pipeline files and the command spell a Path.

#ifndef MIRRORFEED_STRATEGY_PATH_NAMES_H_
#define MIRRORFEED_STRATEGY_PATH_NAMES_H_

#include <array>

namespace mirrorfeed::internal {

// In the order of the enumerators.
inline constexpr std::array kPathNames = {"auto", "staged", "resident"};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_PATH_NAMES_H_
