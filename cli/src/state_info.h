#ifndef MIRRORFEED_CLI_SRC_STATE_INFO_H_
#define MIRRORFEED_CLI_SRC_STATE_INFO_H_

#include <string>

#include "mirrorfeed/position.h"

namespace mirrorfeed::cli {

// What `mirrorfeed inspect` prints of a saved state. Programs depend on the
// JSON: keys may be added, but none may change.
std::string StateText(const Position& position);
std::string StateJson(const Position& position);

}  // namespace mirrorfeed::cli

#endif  // MIRRORFEED_CLI_SRC_STATE_INFO_H_
