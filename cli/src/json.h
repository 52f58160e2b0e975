// The command's JSON output, each an object on one line. Programs depend on
// it: keys may be added, but none may change.

#ifndef MIRRORFEED_CLI_JSON_H_
#define MIRRORFEED_CLI_JSON_H_

#include <span>
#include <string>

#include "bench/interface/result.h"
#include "cli/src/devices.h"
#include "cli/src/report.h"
#include "cli/src/totals.h"
#include "mirrorfeed/file_info.h"
#include "mirrorfeed/indexes.h"
#include "mirrorfeed/save_corpus.h"
#include "mirrorfeed/stats.h"
#include "mirrorfeed/strategy.h"

namespace mirrorfeed::cli {

std::string RunJson(const Report& report);
std::string SweepJson(std::span<const Report> reports);
std::string PlanJson(const Plan& plan);
std::string FileInfoJson(const FileInfo& info);
std::string IndexJson(const IndexSummary& summary);
std::string SavedCorpusJson(const SavedCorpus& saved);
std::string StatsJson(const Stats& stats);
std::string MachineJson(const Machine& machine);
std::string BenchJson(const bench::Results& results, const Machine& machine);

}  // namespace mirrorfeed::cli

#endif  // MIRRORFEED_CLI_JSON_H_
