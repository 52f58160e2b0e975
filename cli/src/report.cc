#include "cli/src/report.h"

#include <cstddef>
#include <ostream>
#include <set>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/src/drawn_seeds.h"

namespace mirrorfeed::cli {
namespace {

double PercentWaited(const Totals& totals) {
  return totals.seconds > 0 ? 100 * totals.wait_seconds / totals.seconds : 0;
}

size_t DeviceCount(const Plan& plan) {
  std::set<std::string> devices;
  for (const Plan::Share& share : plan.replicas) devices.insert(share.device);
  return devices.size();
}

void PrintWorker(const Plan& plan, std::ostream& out) {
  if (plan.sharding.workers > 1)
    out << "Worker " << plan.sharding.worker_index << " of "
        << plan.sharding.workers << ": ";
}

}  // namespace

void PrintSummary(const Report& report, std::ostream& out) {
  const auto& [totals, plan, interrupted, profile] = report;
  PrintWorker(plan, out);
  out << absl::StrFormat(
      "%s%d steps and %d rows to %d %s on %s in %.3f s\n"
      "%s; waited %.3f s for steps, %.0f%% of the time\n",
      interrupted ? "Interrupted after " : "", totals.steps, totals.rows,
      plan.replicas.size(), plan.replicas.size() == 1 ? "replica" : "replicas",
      plan.replicas[0].device == "host" ? "the host" : "CUDA", totals.seconds,
      totals.Rates(), totals.wait_seconds, PercentWaited(totals));
  PrintDrawnSeeds(plan, out);
  if (!totals.taken.empty())
    out << "Taken of each pipeline of the blend: "
        << absl::StrJoin(totals.taken, ", ") << '\n';
  PrintSkipped(totals.skipped, out);
  if (profile) out << '\n' << *profile;
}

void PrintScaling(std::span<const Report> reports, std::ostream& out) {
  if (reports[0].plan.sharding.workers > 1) {
    PrintWorker(reports[0].plan, out);
    out << '\n';
  }
  out << "replicas  devices        rows/s     GB/s  speed-up  waiting for "
         "input\n";
  const double first_rate = reports[0].totals.rows_per_second();
  bool any_share = false;
  for (const auto& [totals, plan, interrupted, profile] : reports) {
    any_share |= DeviceCount(plan) < plan.replicas.size();
    out << absl::StrFormat(
        "%8d %8s %13.0f %8.2f %9.2f %17.0f%%%s\n", plan.replicas.size(),
        plan.replicas[0].device == "host" ? "host"
                                          : std::to_string(DeviceCount(plan)),
        totals.rows_per_second(), totals.bytes_per_second() / 1e9,
        first_rate > 0 ? totals.rows_per_second() / first_rate : 0,
        PercentWaited(totals), interrupted ? "  interrupted" : "");
  }
  if (any_share)
    out << "Replicas that share a device show what the split costs, not how "
           "GPUs scale.\n";
  for (const Report& report : reports) {
    if (!report.profile) continue;
    out << "\nWith " << report.plan.replicas.size() << ":\n" << *report.profile;
  }
}

void PrintDrawnSeeds(const Plan& plan, std::ostream& out) {
  for (const auto& [stage, seed] : DrawnSeeds(plan.original))
    out << stage << " drew the seed " << seed << '\n';
}

void PrintSkipped(const Skipped& skipped, std::ostream& out) {
  if (skipped.tokens > 0)
    out << "Dropped " << skipped.tokens << " tokens of " << skipped.documents
        << (skipped.documents == 1 ? " document\n" : " documents\n");
  if (skipped.count == 0) return;
  out << "Skipped " << skipped.count
      << (skipped.count == 1 ? " error" : " errors")
      << (skipped.count > std::ssize(skipped.errors) ? ", among them:\n"
                                                     : ":\n");
  for (const absl::Status& error : skipped.errors)
    out << "  " << error.message() << '\n';
}

void PrintIndexes(const IndexSummary& summary, std::ostream& out) {
  out << "files indexed: " << summary.files << "\nrecords: " << summary.records
      << '\n';
  if (summary.compressed_files > 0)
    out << "compressed files, which can have no index: "
        << summary.compressed_files << '\n';
  for (const std::string& path : summary.damaged_files)
    out << "indexed up to its damage: " << path << '\n';
  for (const std::filesystem::path& folder : summary.folders)
    out << "kept in: " << folder.native() << '\n';
}

}  // namespace mirrorfeed::cli
