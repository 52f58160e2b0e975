#include "bench/interface/suite.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "base/interface/errors.h"
#include "bench/src/all_reduce.h"
#include "bench/src/cases.h"
#include "bench/src/data_files.h"
#include "bench/src/lineup.h"
#include "bench/src/serial_share.h"
#include "bench/src/thread_times.h"
#include "strategy/interface/collectives/nccl_communicators.h"

namespace mirrorfeed::bench {
namespace {

using internal::Concat;

// Several times what a step takes to make, so that the next one is ready.
constexpr int64_t kPauseMicroseconds = 250;
// In a round, for their 99th percentile to mean something.
constexpr int64_t kFewestWaits = 500;
constexpr std::array<int64_t, 4> kAllReduceBytes = {1 << 10, 64 << 10, 4 << 20,
                                                    256 << 20};

// A case, on so many devices and threads; 0 threads are the default.
struct Run {
  Case of;
  Group group;
  int64_t threads = 0;
};

Contender PerRow(Contender bytes, int64_t row_bytes) {
  bytes.factor /= row_bytes;
  return bytes;
}

class Suite {
 public:
  Suite(const SuiteOptions& options, const Ranks& ranks,
        const std::function<void(const Results&)>& show)
      : options_(options),
        ranks_(ranks),
        show_(show),
        groups_(ranks.Groups(options.replicas.value_or(INT64_MAX))),
        lineup_(options.hardware, ranks, results_.method) {}

  Results RunAll() {
    const std::vector<Run> runs = ChooseRuns();
    std::vector<SerialCase> serial_cases = ChooseSerialCases();
    const bool has_all_reduce = IsWanted({kAllReduce}) && CanAllReduce();
    const int64_t rows =
        std::ssize(runs) +
        (has_all_reduce ? groups_.size() * kAllReduceBytes.size() : 0);
    // A row times two or three contenders, a serial share one, and the ceilings
    // are a few more.
    const double turns = options_.rounds * (2.3 * rows + serial_cases.size() +
                                            3 + groups_.size());
    results_.method = {options_.rounds,
                       options_.seconds.value_or(
                           std::min(options_.total_seconds / turns, 1.0)),
                       options_.scale, ranks_.count()};
    results_.versions = Versions(has_all_reduce);
    AddNotes();
    show_(results_);

    if (rows > 0) MeasureCeilings();
    // A source is slow to make, so its serial shares follow its rows.
    for (const Run& run : runs) {
      if (run.of.workload != source_name_)
        MeasureSerialShares(source_name_, serial_cases);
      Add(Measure(run));
    }
    MeasureSerialShares(source_name_, serial_cases);
    while (!serial_cases.empty())
      MeasureSerialShares(std::string(serial_cases[0].workload), serial_cases);
    ForgetSource();
    for (const Group& group : has_all_reduce ? groups_ : std::vector<Group>()) {
      const AllReduceBench bench(options_.hardware, ranks_, group);
      for (const int64_t bytes : kAllReduceBytes) {
        if (bytes <= options_.scale * kAllReduceBytes.back())
          Add(bench.Measure(bytes, results_.method));
      }
    }
    results_.serial_shares = std::move(serial_shares_);
    show_(results_);
    return results_;
  }

 private:
  bool IsWanted(const std::vector<std::string>& names) const {
    return options_.rows.empty() ||
           std::ranges::find_first_of(options_.rows, names) !=
               options_.rows.end();
  }

  std::vector<Run> ChooseRuns() const {
    const int64_t threads = options_.threads.value_or(0);
    std::set<std::string> known = {kSerialShare};
    for (const SerialCase& each : SerialCases()) known.insert(each.name());
    if (ranks_.has_gpus()) known.insert(kAllReduce);
    std::vector<Run> runs;
    for (const Case& each : ranks_.has_gpus() ? GpuCases() : HostCases()) {
      known.insert({each.name(), each.path, each.label});
      if (!IsWanted({each.name(), each.path, each.label})) continue;
      if (each.sweep == Sweep::kDevices) {
        for (const Group& group : groups_)
          runs.push_back({each, group, threads});
      } else if (each.sweep == Sweep::kThreads) {
        const int64_t most = std::ranges::min(
            ranks_.GatherValues(options_.threads.value_or(DefaultThreads())));
        for (const int64_t count : PowersOfTwoUpTo(most))
          runs.push_back({each, groups_.back(), count});
      } else {
        const bool has_one_device = each.against == Against::kOneReplica;
        runs.push_back(
            {each, has_one_device ? groups_[0] : groups_.back(), threads});
      }
    }
    for (const std::string& name : options_.rows) {
      if (known.contains(name)) continue;
      ThrowIfError(
          internal::UnknownName(ranks_.has_gpus() ? "row" : "row on the host",
                                name, std::vector(known.begin(), known.end())));
    }
    return runs;
  }

  std::vector<SerialCase> ChooseSerialCases() {
    std::vector<SerialCase> cases = SerialCases();
    std::erase_if(cases, [this](const SerialCase& each) {
      return !IsWanted({each.name(), kSerialShare});
    });
    if (cases.empty() || ranks_.All(HasThreadTimes())) return cases;
    results_.notes.emplace_back(
        "Serial shares are left out: this kernel has no "
        "/proc/self/task/*/schedstat.");
    return {};
  }

  bool CanAllReduce() {
    if (!ranks_.has_gpus() || ranks_.share_gpus()) return false;
    const absl::Status own =
        internal::LoadSafeNccl(
            *options_.hardware.Devices(ranks_.DevicesIn(groups_.back()))[0])
            .status();
    for (const std::string& why : ranks_.Gather(std::string(own.message()))) {
      if (why.empty()) continue;
      results_.notes.push_back("All-reduce is left out: " + why + ".");
      return false;
    }
    return true;
  }

  std::string Versions(bool with_nccl) const {
    const Hardware& hardware = options_.hardware;
    std::string text = "mirrorfeed " MIRRORFEED_BUILD;
    if (ranks_.has_gpus()) text += "; CUDA " + hardware.Versions();
    if (with_nccl) {
      text += "; NCCL " + internal::NcclVersionText(
                              hardware.cuda->LoadNccl().value()->GetVersion());
    }
    return text;
  }

  void AddNotes() {
    std::vector<std::string>& notes = results_.notes;
    if (!ranks_.has_gpus())
      notes.emplace_back(
          "No GPU is used, so these are the host's rows. They say nothing of "
          "feeding a GPU.");
    if (ranks_.share_gpus())
      notes.emplace_back(
          "Ranks share a GPU, so the rows do not show how GPUs scale, and "
          "all-reduce is left out.");
    if (ranks_.launched() > ranks_.count())
      notes.push_back(Concat(
          "This is one of ", ranks_.launched(),
          " ranks that cannot reach one another, so it measures only its own "
          "devices, while the others disturb it. To measure them together, use "
          "mpirun, srun --mpi=pmix, or one process."));
  }

  void MeasureCeilings() {
    const Group& all = groups_.back();
    const auto add = [this](std::string name, const Contender& contender) {
      results_.ceilings.push_back(
          {std::move(name), TimeAlone(ranks_, results_.method, contender),
           contender.checked});
      show_(results_);
    };
    add("host memory, read by memcpy", lineup_.HostMemory(all));
    if (!ranks_.has_gpus()) return;
    // Hosts take their turns at the same time, and the slowest counts.
    const std::vector<std::string> own = ranks_.DevicesIn(all);
    for (int64_t gpu = 0; gpu < ranks_.max_on_a_host() * std::ssize(own);
         ++gpu) {
      std::vector<std::string> devices;
      if (gpu / std::ssize(own) == ranks_.index_on_host())
        devices = {own[gpu % own.size()]};
      add(ranks_.count() == 1
              ? "pinned copy to " + devices[0]
              : Concat("pinned copy to GPU ", gpu, " of a host's ranks"),
          lineup_.PinnedCopyTo(devices));
    }
    if (all.devices() > 1)
      add("pinned copy to all at once", lineup_.PinnedCopy(all));
    add("copy within a GPU", lineup_.DeviceCopy(groups_[0]));
  }

  // The first rank of each host writes the files, which the others share.
  const Workload& SourceFor(Options options) {
    if (source_ && source_name_ == options.workload) return *source_;
    ForgetSource();
    source_name_ = options.workload;
    options.fashion_mnist = options_.fashion_mnist;
    const bool writes = ranks_.index() == ranks_.first_on_host();
    if (writes) {
      options.folder = folder_.emplace().path();
      if (options.workload == "images")
        options.folder = WriteJpegs(options.folder, options.rows);
      source_ = Workload::Make(options);
    }
    options.folder = ranks_.Gather(options.folder)[ranks_.first_on_host()];
    if (!writes) source_ = Workload::Make(options);
    return *source_;
  }

  void ForgetSource() {
    lineup_.ForgetHandLoops();
    source_.reset();
    ranks_.Barrier();
    folder_.reset();
  }

  Options OptionsOf(const Run& run) {
    Options options = lineup_.OptionsFor(run.of.workload);
    options.path = run.of.path;
    options.stage = run.of.stage;
    options.threads = run.threads;
    if (run.of.batch != 0) options.batch = run.of.batch;
    options.replicas = options_.replicas.value_or(run.group.devices_per_rank);
    if (run.of.against == Against::kOneReplica) options.replicas = 8;
    if (run.of.against == Against::kPausesAlone)
      options.pause_microseconds = kPauseMicroseconds;
    if (run.of.against == Against::kKernelAlone) {
      if (kernel_iterations_ == 0) {
        kernel_iterations_ = ranks_.GatherValues(
            ranks_.index() == 0 ? options_.hardware.IterationsPerMillisecond(
                                      ranks_.DevicesIn(groups_[0])[0])
                                : 0)[0];
      }
      options.kernel_iterations = kernel_iterations_;
      options.replicas = run.group.devices_per_rank;  // A kernel for each GPU.
    }
    return options;
  }

  Row Measure(const Run& run) {
    const Options options = OptionsOf(run);
    Workload workload = SourceFor(options);
    workload.batch = options.batch;
    Row row = {.name = run.of.name(),
               .gpus = ranks_.GpusOf(run.group),
               .ranks = run.group.ranks,
               .replicas = options.replicas * run.group.ranks,
               .threads = run.threads != 0 ? run.threads : DefaultThreads(),
               .unit_bytes = workload.delivered_bytes()};
    const std::vector<Contender> ceilings = CeilingsOf(run, options, workload);
    Method method = results_.method;
    if (options.pause_microseconds > 0) {
      method.seconds =
          std::max(method.seconds, kFewestWaits * kPauseMicroseconds * 1e-6);
    }
    Compare(ranks_, method, lineup_.Feed(options, workload, run.group, row),
            ceilings, row);
    return row;
  }

  // Measures those of `cases` that feed `workload`, and removes them. The first
  // rank does it alone, since ranks that share CPUs would disturb it.
  void MeasureSerialShares(const std::string& workload,
                           std::vector<SerialCase>& cases) {
    const auto feeds_it = [&](const SerialCase& each) {
      return each.workload == workload;
    };
    for (const SerialCase& each : cases) {
      if (!feeds_it(each)) continue;
      Options options = lineup_.OptionsFor(workload);
      options.stage = each.stage;
      options.devices = ranks_.DevicesIn(groups_.back());
      options.threads = options_.threads.value_or(0);
      options.seconds = results_.method.rounds * results_.method.seconds;
      const Workload& source = SourceFor(options);
      if (ranks_.index() == 0) {
        serial_shares_.push_back(MeasureSerialShare(options, source));
        serial_shares_.back().name = each.name();
      }
      ranks_.Barrier();
    }
    std::erase_if(cases, feeds_it);
  }

  std::vector<Contender> CeilingsOf(const Run& run, Options options,
                                    const Workload& workload) {
    const Group& group = run.group;
    const int64_t bytes = workload.delivered_bytes();
    switch (run.of.against) {
      case Against::kHandLoop:
        return {lineup_.HandLoop(options, workload, group)};
      case Against::kHostMemory:
        return {PerRow(lineup_.HostMemory(group), bytes)};
      case Against::kHandLoopOrPinnedCopy:
        return {lineup_.HandLoop(options, workload, group),
                PerRow(lineup_.PinnedCopy(group), bytes)};
      case Against::kPinnedCopyOfSource:
        return {PerRow(lineup_.PinnedCopy(group),
                       workload.source_bytes() / workload.rows)};
      case Against::kDeviceCopy:
        return {PerRow(lineup_.DeviceCopy(group), bytes)};
      case Against::kKernelAlone:
        return {lineup_.KernelAlone(options, group)};
      case Against::kPausesAlone: {
        const Round pause = {workload.batch, kPauseMicroseconds * 1e-6};
        return {{.name = "the pauses alone",
                 .time = [pause](double /*seconds*/) { return pause; },
                 .checked = true}};
      }
      case Against::kOneReplica: {
        options.replicas = 1;
        Row unused;
        Contender one = lineup_.Feed(options, workload, group, unused);
        one.name = "1 replica";
        return {std::move(one)};
      }
    }
    return {};
  }

  void Add(Row row) {
    const auto first = std::ranges::find(results_.rows, row.name, &Row::name);
    // One GPU has nothing to reduce with, and one that is shared does not
    // scale.
    if (first != results_.rows.end() && row.unit == "rows/s" &&
        (first->threads != row.threads || !ranks_.share_gpus()))
      row.scaling = row.rate / first->rate;
    results_.rows.push_back(std::move(row));
    show_(results_);
  }

  const SuiteOptions& options_;
  const Ranks& ranks_;
  const std::function<void(const Results&)>& show_;
  const std::vector<Group> groups_;
  Results results_;
  // They join the results last, so that they are shown as one table.
  std::vector<SerialShare> serial_shares_;

  std::optional<TemporaryFolder> folder_;
  std::string source_name_;
  std::optional<Workload> source_;
  Lineup lineup_;
  int kernel_iterations_ = 0;
};

}  // namespace

absl::StatusOr<std::optional<Results>> RunSuite(
    const SuiteOptions& options, const std::stop_token& stop,
    const std::function<void(const Results&)>& show) {
  return internal::CatchExceptions(
      [&]() -> absl::StatusOr<std::optional<Results>> {
        const Ranks ranks(options.hardware, options.devices);
        const std::stop_callback cancel(stop, [&ranks] { ranks.Cancel(); });
        const std::function<void(const Results&)> on_first =
            [&](const Results& results) {
              if (ranks.index() == 0) show(results);
            };
        Results results = Suite(options, ranks, on_first).RunAll();
        if (ranks.index() > 0) return std::nullopt;
        return results;
      });
}

}  // namespace mirrorfeed::bench
