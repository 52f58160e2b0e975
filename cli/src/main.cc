#include <iostream>

#include "cli/src/commands.h"
#include "cli/src/flags.h"

int main(int argc, char** argv) {
  namespace cli = mirrorfeed::cli;
  const absl::StatusOr<cli::Flags> flags = cli::ParseFlags(argc, argv);
  const cli::Outcome outcome =
      flags.ok() ? cli::Execute(*flags) : flags.status();
  if (!outcome.error.ok()) {
    std::cerr << "mirrorfeed: " << outcome.error.message() << '\n';
  }
  return outcome.exit_status;
}
