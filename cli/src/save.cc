#include "cli/src/save.h"

#include <chrono>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/interface/errors.h"
#include "cli/src/interrupt.h"
#include "cli/src/json.h"
#include "cli/src/load.h"
#include "cli/src/report.h"
#include "mirrorfeed/save_corpus.h"
#include "mirrorfeed/status_macros.h"
#include "mirrorfeed/strategy.h"

namespace mirrorfeed::cli {
namespace {

// A strategy tells which worker this is, whatever the launcher.
absl::StatusOr<SaveOptions> SaveOptionsFor(const PipelineFile& file,
                                           const Flags& flags) {
  SaveOptions options = {.dtype = flags.dtype,
                         .overwrite = flags.overwrite,
                         .auto_shard = file.feed.auto_shard,
                         .run = flags.run,
                         .memory_budget = file.feed.memory_budget};
  MF_ASSIGN_OR_RETURN(const MirroredStrategy strategy,
                      MirroredStrategy::Create(
                          {.replicas = 1,
                           .devices = {"host"},
                           .threads = file.strategy.threads,
                           .workers = file.strategy.workers,
                           .worker_index = file.strategy.worker_index,
                           // Under MPI, each waits at its exit for the slowest.
                           .time_limit = std::chrono::days(7)}));
  options.threads = strategy.threads();
  options.workers = strategy.workers();
  options.worker_index = strategy.worker_index();
  if (strategy.in_cluster() && options.run.empty()) {
    MF_ASSIGN_OR_RETURN(
        const std::vector<std::string> draws,
        strategy.AllGatherBytes(std::to_string(std::random_device()())));
    options.run = draws[0];
  }
  return options;
}

void PrintSaved(const SavedCorpus& saved, const std::string& prefix,
                int64_t worker) {
  std::cout << prefix << ": ";
  if (!saved.is_complete) std::cout << "worker " << worker << "'s part has ";
  std::cout << saved.documents << " documents, " << saved.tokens
            << " tokens of " << saved.dtype << '\n';
  if (!saved.missing_workers.empty())
    std::cout << "The last worker to finish completes it. No part of this run "
                 "was there from: "
              << absl::StrJoin(saved.missing_workers, ", ") << '\n';
  PrintSkipped(saved.skipped, std::cout);
}

}  // namespace

Outcome Save(const Flags& flags) {
  MF_ASSIGN_OR_RETURN(const PipelineFile file, LoadWithFlags(flags));
  const Interrupt interrupt;
  MF_ASSIGN_OR_RETURN(
      SaveOptions options,
      internal::Annotate(flags.file, SaveOptionsFor(file, flags)));
  options.stop = interrupt.token();
  const absl::StatusOr<SavedCorpus> saved =
      SaveCorpus(file.data, flags.out, options);
  if (!saved.ok() && interrupt.signal() != 0)
    return {128 + interrupt.signal(), absl::OkStatus()};
  MF_RETURN_IF_ERROR(internal::Annotate(flags.file, saved.status()));
  if (flags.json) {
    std::cout << SavedCorpusJson(*saved) << '\n';
  } else {
    PrintSaved(*saved, flags.out, options.worker_index);
  }
  return absl::OkStatus();
}

}  // namespace mirrorfeed::cli
