// `mirrorfeed bench`.

#ifndef MIRRORFEED_CLI_BENCH_H_
#define MIRRORFEED_CLI_BENCH_H_

#include "cli/src/commands.h"
#include "cli/src/flags.h"

namespace mirrorfeed::cli {

// Prints each result as it comes. A wrong checksum is a failure, and a low rate
// is none.
Outcome Bench(const Flags& flags);

}  // namespace mirrorfeed::cli

#endif  // MIRRORFEED_CLI_BENCH_H_
