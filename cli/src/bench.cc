#include "cli/src/bench.h"

#include <algorithm>
#include <chrono>
#include <iostream>
#include <string>

#include "absl/strings/str_format.h"
#include "base/interface/errors.h"
#include "bench/interface/suite.h"
#include "cli/src/devices.h"
#include "cli/src/interrupt.h"
#include "cli/src/json.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::cli {
namespace {

bench::SuiteOptions SuiteOptionsFor(const Flags& flags) {
  bench::SuiteOptions options = {.rows = flags.rows,
                                 .replicas = flags.replicas,
                                 .threads = flags.threads,
                                 .fashion_mnist = flags.fashion_mnist};
  if (!flags.devices.empty()) options.devices = flags.devices;
  if (flags.round_time)
    options.seconds = std::chrono::duration<double>(*flags.round_time).count();
  if (flags.quick) {
    options.rounds = 3;
    options.total_seconds = 6;
    options.scale = 0.25;
  }
  return options;
}

// Such as "12.3 M".
std::string CountText(double count) {
  if (count >= 1e9) return absl::StrFormat("%.2f G", count / 1e9);
  if (count >= 1e6) return absl::StrFormat("%.1f M", count / 1e6);
  return absl::StrFormat("%.1f k", count / 1e3);
}

const char* CheckText(bool checked) { return checked ? "ok" : "WRONG"; }

std::string ShareText(const bench::SerialShare::Part& part) {
  return part.thread.empty() ? "" : absl::StrFormat("%.2f%%", 100 * part.share);
}

// Prints what has been added to the results since it last saw them.
class BenchPrinter {
 public:
  explicit BenchPrinter(const Machine& machine) : machine_(machine) {}

  void Show(const bench::Results& results) {
    if (!std::exchange(has_begun_, true)) PrintHead(results);
    for (; ceilings_ < results.ceilings.size(); ++ceilings_) {
      const bench::Ceiling& ceiling = results.ceilings[ceilings_];
      if (ceilings_ == 0)
        std::cout << absl::StrFormat("\n%-40s %8s  check\n", "ceiling", "GB/s");
      std::cout << absl::StrFormat("%-40s %8.1f  %s\n", ceiling.name,
                                   ceiling.bytes_per_second / 1e9,
                                   CheckText(ceiling.checked));
    }
    for (; rows_ < results.rows.size(); ++rows_) PrintRow(results.rows[rows_]);
    for (; serial_shares_ < results.serial_shares.size(); ++serial_shares_)
      PrintSerialShare(results.serial_shares[serial_shares_]);
    std::cout.flush();
  }

 private:
  void PrintHead(const bench::Results& results) const {
    std::cout << results.versions << '\n';
    PrintDevices(machine_, std::cout);
    if (!machine_.gpus.ok()) std::cout << machine_.gpus.message() << '\n';
    for (const std::string& limit : LimitsOf(machine_.topology))
      std::cout << limit << '\n';
    for (const std::string& note : results.notes) std::cout << note << '\n';
    const bench::Method& method = results.method;
    std::cout << absl::StrFormat(
        "Medians of %d rounds of at least %.2f s, in %d %s%s. Rates are rows "
        "or calls a second.\n",
        method.rounds, method.seconds, method.ranks,
        method.ranks == 1 ? "process" : "processes",
        method.scale < 1 ? ", on smaller sources" : "");
  }

  void PrintRow(const bench::Row& row) const {
    if (rows_ == 0) {
      std::cout
          << "\nrow                     GPUs replicas threads     rate    "
             "GB/s  ceiling  ratio (range)   scaling  wait 99% us  check"
             "  the ceiling is\n";
    }
    std::cout << absl::StrFormat(
        "%-23s %4d %8d %7d %8s %7s %8s  %.2f (%.2f-%.2f) %6s %12s  %-5s  "
        "%s\n",
        row.name, row.gpus, row.replicas, row.threads, CountText(row.rate),
        row.unit_bytes > 0
            ? absl::StrFormat("%.1f", row.rate * row.unit_bytes / 1e9)
            : "",
        CountText(row.ceiling), row.ratio.median, row.ratio.min, row.ratio.max,
        row.scaling ? absl::StrFormat("%.2f", *row.scaling) : "",
        row.p99_wait_seconds > 0
            ? absl::StrFormat("%.1f", row.p99_wait_seconds * 1e6)
            : "",
        CheckText(row.checked), row.ceiling_name);
  }

  void PrintSerialShare(const bench::SerialShare& row) const {
    if (serial_shares_ == 0) {
      std::cout << "\nShares of the feed's CPU time, on " << row.replicas
                << " staged replicas. The busiest thread's includes the tasks "
                   "that it ran in a worker's place.\n\n"
                   "row                         devices threads  CPU ns/row  "
                   "serial            busiest            reader  check\n";
    }
    std::cout << absl::StrFormat(
        "%-27s %7d %7d %11.1f %7s %-10s %7s %-10s %7s  %s\n", row.name,
        row.devices, row.threads, row.cpu_seconds / row.rows * 1e9,
        ShareText(row.serial), row.serial.thread, ShareText(row.busiest),
        row.busiest.thread, ShareText(row.reader), CheckText(row.checked));
  }

  const Machine& machine_;
  bool has_begun_ = false;
  size_t ceilings_ = 0;
  size_t rows_ = 0;
  size_t serial_shares_ = 0;
};

}  // namespace

Outcome Bench(const Flags& flags) {
  const Interrupt interrupt;
  MF_ASSIGN_OR_RETURN(const Machine machine, FindMachine());
  BenchPrinter printer(machine);
  const auto outcome =
      bench::RunSuite(SuiteOptionsFor(flags), interrupt.token(),
                      [&](const bench::Results& so_far) {
                        if (!flags.json) printer.Show(so_far);
                      });
  if (interrupt.signal() != 0)
    return {128 + interrupt.signal(), absl::OkStatus()};
  MF_ASSIGN_OR_RETURN(const std::optional<bench::Results> results, outcome);
  if (!results) return absl::OkStatus();
  if (flags.json) std::cout << BenchJson(*results, machine) << '\n';
  if (std::ranges::all_of(results->rows, &bench::Row::checked) &&
      std::ranges::all_of(results->serial_shares,
                          &bench::SerialShare::checked) &&
      std::ranges::all_of(results->ceilings, &bench::Ceiling::checked))
    return absl::OkStatus();
  return internal::DataLoss("what was delivered is not what the source has");
}

}  // namespace mirrorfeed::cli
