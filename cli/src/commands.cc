#include "cli/src/commands.h"

#include <unistd.h>

#include <cerrno>
#include <iostream>
#include <ostream>
#include <stop_token>
#include <utility>

#include "base/interface/errors.h"
#include "base/interface/whole_file.h"
#include "cli/src/bench.h"
#include "cli/src/devices.h"
#include "cli/src/interrupt.h"
#include "cli/src/job.h"
#include "cli/src/json.h"
#include "cli/src/load.h"
#include "cli/src/profile_json.h"
#include "cli/src/progress.h"
#include "cli/src/report.h"
#include "cli/src/save.h"
#include "cli/src/state_info.h"
#include "cli/src/step_json.h"
#include "cli/src/worker_files.h"
#include "mirrorfeed/inspect.h"
#include "mirrorfeed/pipeline_file.h"
#include "mirrorfeed/preview.h"
#include "mirrorfeed/stats.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::cli {
namespace {

using internal::Annotate;

absl::Status OutputStatus() {
  return std::cout ? absl::OkStatus()
                   : absl::ErrnoToStatus(errno, "cannot write the output");
}

// Once steps flow, any error is the data's or a device's.
Outcome AfterSteps(const Flags& flags, const absl::Status& status,
                   const Interrupt& interrupt) {
  if (!status.ok()) return {kFailure, Annotate(flags.file, status)};
  return {interrupt.signal() != 0 ? 128 + interrupt.signal() : 0, status};
}

Outcome RunOnce(PipelineFile& file, const Flags& flags, Interrupt& interrupt,
                Report& report) {
  MF_ASSIGN_OR_RETURN(Job job, Annotate(flags.file, Job::Start(file, flags)));
  Totals& totals = report.totals;
  ProgressBar progress(job.total_steps());
  absl::Status status = job.ForEachStep(interrupt, [&](const Step& step) {
    totals.Count(step, job.plan());
    totals.seconds = job.seconds();
    progress.Show(totals, step.epoch());
    return absl::OkStatus();
  });
  totals.seconds = job.seconds();
  totals.wait_seconds = job.wait_seconds();
  totals.skipped = job.skipped();
  totals.taken = job.taken();
  report.plan = job.plan();
  report.interrupted = interrupt.signal() != 0;
  Profile profile = job.TakeProfile();
  if (!flags.trace.empty()) {
    const int64_t worker = report.plan.sharding.worker_index;
    status.Update(
        WriteTrace(profile, worker, PathOfWorker(flags.trace, worker)));
  }
  if (flags.profile) report.profile = std::move(profile);
  return AfterSteps(flags, status, interrupt);
}

Outcome Run(const Flags& flags) {
  MF_ASSIGN_OR_RETURN(PipelineFile file, LoadWithFlags(flags));
  Interrupt interrupt;
  const bool sweeps = !flags.sweep.empty();
  std::vector<Report> reports;
  Outcome outcome = absl::OkStatus();
  for (const int64_t replicas :
       sweeps ? flags.sweep : std::vector{file.strategy.replicas}) {
    file.strategy.replicas = replicas;
    outcome = RunOnce(file, flags, interrupt, reports.emplace_back());
    if (!outcome.error.ok()) return outcome;
    if (outcome.exit_status != 0) break;
  }
  if (flags.json) {
    std::cout << (sweeps ? SweepJson(reports) : RunJson(reports[0])) << '\n';
  } else if (sweeps) {
    PrintScaling(reports, std::cout);
  } else {
    PrintSummary(reports[0], std::cout);
  }
  return outcome;
}

Outcome Dump(const Flags& flags) {
  MF_ASSIGN_OR_RETURN(PipelineFile file, LoadWithFlags(flags));
  file.feed.row_sources = flags.sources;
  Interrupt interrupt;
  MF_ASSIGN_OR_RETURN(Job job, Annotate(flags.file, Job::Start(file, flags)));
  if (isatty(STDERR_FILENO) != 0) PrintDrawnSeeds(job.plan(), std::cerr);
  const absl::Status status = job.ForEachStep(interrupt, [&](const Step& step) {
    MF_ASSIGN_OR_RETURN(const std::string line,
                        StepJson(step, job.plan(), file.feed));
    std::cout << line << '\n';
    return OutputStatus();
  });
  if (isatty(STDERR_FILENO) != 0) PrintSkipped(job.skipped(), std::cerr);
  if (status.ok() && interrupt.signal() == 0)
    return Annotate(flags.file, job.CheckFoundStep());
  return AfterSteps(flags, status, interrupt);
}

Outcome WritePreview(Flags flags) {
  MF_ASSIGN_OR_RETURN(PipelineFile file, LoadWithFlags(flags));
  MF_RETURN_IF_ERROR(Annotate(flags.out, internal::CheckWritable(flags.out)));
  // Each replica's share is drawn whole, however its cores would divide it.
  file.has_strategy = true;
  file.strategy.cores_per_replica = 1;
  file.feed.shardings.clear();
  flags.step = flags.step.value_or(0);
  Interrupt interrupt;
  MF_ASSIGN_OR_RETURN(Job job, Annotate(flags.file, Job::Start(file, flags)));
  absl::StatusOr<Preview> preview;
  const absl::Status status = job.ForEachStep(interrupt, [&](const Step& step) {
    preview =
        DrawPreview(step, job.plan(), {flags.field, flags.columns, file.data});
    return absl::OkStatus();
  });
  if (!status.ok() || interrupt.signal() != 0)
    return AfterSteps(flags, status, interrupt);
  MF_RETURN_IF_ERROR(Annotate(flags.file, job.CheckFoundStep()));
  MF_RETURN_IF_ERROR(Annotate(flags.file, preview.status()));
  MF_RETURN_IF_ERROR(
      Annotate(flags.out, internal::WriteWholeFile(flags.out, {preview->png})));
  std::cout << flags.out << ": " << preview->legend;
  PrintDrawnSeeds(job.plan(), std::cout);
  PrintSkipped(job.skipped(), std::cout);
  return absl::OkStatus();
}

absl::Status Explain(const Flags& flags) {
  MF_ASSIGN_OR_RETURN(const PipelineFile file, LoadWithFlags(flags));
  MF_ASSIGN_OR_RETURN(
      const auto strategy,
      Annotate(flags.file, MirroredStrategy::Create(file.strategy)));
  MF_ASSIGN_OR_RETURN(
      const Plan plan,
      Annotate(flags.file,
               strategy.Explain(file.data, FeedOptionsFor(file, strategy))));
  if (flags.json) {
    std::cout << PlanJson(plan) << '\n';
  } else {
    std::cout << plan;
  }
  return absl::OkStatus();
}

absl::Status Index(const Flags& flags) {
  MF_ASSIGN_OR_RETURN(const PipelineFile file, LoadWithFlags(flags));
  MF_ASSIGN_OR_RETURN(const IndexSummary summary,
                      Annotate(flags.file, BuildIndexes(file.data)));
  if (flags.json) {
    std::cout << IndexJson(summary) << '\n';
  } else {
    PrintIndexes(summary, std::cout);
  }
  if (summary.damaged_files.empty()) return absl::OkStatus();
  return internal::DataLoss(summary.damaged_files[0],
                            " is damaged; `mirrorfeed inspect` says where");
}

Outcome PrintStats(const Flags& flags) {
  MF_ASSIGN_OR_RETURN(const PipelineFile file, LoadWithFlags(flags));
  // A call that has been stopped reads nothing, so any other error of it is a
  // mistake, which has its own exit status.
  std::stop_source stopped;
  stopped.request_stop();
  StatsOptions options = {.fields = flags.fields,
                          .axis = flags.axis,
                          .max_rows = flags.max_rows,
                          .threads = file.strategy.threads,
                          .memory_budget = file.feed.memory_budget,
                          .stop = stopped.get_token()};
  const absl::Status check = ComputeStats(file.data, options).status();
  if (!absl::IsCancelled(check))
    MF_RETURN_IF_ERROR(Annotate(flags.file, check));

  const Interrupt interrupt;
  options.stop = interrupt.token();
  const absl::StatusOr<Stats> stats = ComputeStats(file.data, options);
  if (interrupt.signal() != 0)
    return AfterSteps(flags, absl::OkStatus(), interrupt);
  if (!stats.ok()) return AfterSteps(flags, stats.status(), interrupt);
  if (flags.json) {
    std::cout << StatsJson(*stats) << '\n';
  } else {
    std::cout << *stats;
    PrintSkipped(stats->skipped, std::cout);
  }
  return absl::OkStatus();
}

absl::Status Inspect(const Flags& flags) {
  if (Position::IsSavedIn(flags.file)) {
    MF_ASSIGN_OR_RETURN(const Position position, Position::Load(flags.file));
    std::cout << (flags.json ? StateJson(position) + '\n'
                             : StateText(position));
    return absl::OkStatus();
  }
  MF_ASSIGN_OR_RETURN(const FileInfo info, InspectFile(flags.file));
  std::cout << (flags.json ? FileInfoJson(info) + '\n' : InspectText(info));
  return info.damage;
}

absl::Status Devices(const Flags& flags) {
  MF_ASSIGN_OR_RETURN(const Machine machine, FindMachine());
  if (flags.json) {
    std::cout << MachineJson(machine) << '\n';
  } else {
    PrintMachine(machine, std::cout);
  }
  return absl::OkStatus();
}

Outcome Dispatch(const Flags& flags) {
  switch (flags.command) {
    case Command::kRun:
      return Run(flags);
    case Command::kDump:
      return Dump(flags);
    case Command::kPreview:
      return WritePreview(flags);
    case Command::kExplain:
      return Explain(flags);
    case Command::kIndex:
      return Index(flags);
    case Command::kStats:
      return PrintStats(flags);
    case Command::kSave:
      return Save(flags);
    case Command::kInspect:
      return Inspect(flags);
    case Command::kDevices:
      return Devices(flags);
    case Command::kBench:
      return Bench(flags);
    case Command::kSchema:
      std::cout << PipelineFileSchema() << '\n';
      break;
    case Command::kPrint:
      std::cout << flags.text;
  }
  return absl::OkStatus();
}

}  // namespace

Outcome::Outcome(const absl::Status& status)
    : Outcome(status.ok()                       ? 0
              : absl::IsInvalidArgument(status) ? kMistake
                                                : kFailure,
              status) {}

Outcome::Outcome(int exit_status, absl::Status error)
    : exit_status(exit_status), error(std::move(error)) {}

Outcome Execute(const Flags& flags) {
  Outcome outcome = internal::CatchExceptions([&] { return Dispatch(flags); });
  if (!std::cout.flush() && outcome.error.ok())
    return {kFailure, OutputStatus()};
  return outcome;
}

}  // namespace mirrorfeed::cli
