#ifndef MIRRORFEED_CLI_SAVE_H_
#define MIRRORFEED_CLI_SAVE_H_

#include "cli/src/commands.h"
#include "cli/src/flags.h"

namespace mirrorfeed::cli {

// The command `save`.
Outcome Save(const Flags& flags);

}  // namespace mirrorfeed::cli

#endif  // MIRRORFEED_CLI_SAVE_H_
