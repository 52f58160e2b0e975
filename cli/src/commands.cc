#include "cli/src/commands.h"

#include <unistd.h>

#include <cerrno>
#include <iostream>
#include <ostream>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/src/errors.h"
#include "cli/src/inspect.h"
#include "cli/src/interrupt.h"
#include "cli/src/job.h"
#include "cli/src/json.h"
#include "cli/src/progress.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::cli {
namespace {

using internal::Within;

absl::Status OutputStatus() {
  return std::cout ? absl::OkStatus()
                   : absl::ErrnoToStatus(errno, "cannot write the output");
}

// Once steps flow, any error is the data's or a device's.
Outcome AfterSteps(const Flags& flags, const absl::Status& status,
                   const Interrupt& interrupt) {
  if (!status.ok()) return {kFailure, Within(flags.file, status)};
  return {interrupt.signal() != 0 ? 128 + interrupt.signal() : 0, status};
}

void PrintDrawnSeeds(const Plan& plan, std::ostream& out) {
  for (const auto& [stage, seed] : DrawnSeeds(plan.original))
    out << stage << " drew the seed " << seed << '\n';
}

void PrintSkipped(const Skipped& skipped, std::ostream& out) {
  if (skipped.count == 0) return;
  out << "Skipped " << skipped.count
      << (skipped.count == 1 ? " error" : " errors")
      << (skipped.count > std::ssize(skipped.errors) ? ", among them:\n"
                                                     : ":\n");
  for (const absl::Status& error : skipped.errors)
    out << "  " << error.message() << '\n';
}

void PrintSummary(const Totals& totals, const Plan& plan, bool interrupted) {
  std::cout << absl::StrFormat(
      "%s%d steps and %d rows to %d %s on %s in %.3f s\n"
      "%s; waited %.3f s for steps\n",
      interrupted ? "Interrupted after " : "", totals.steps, totals.rows,
      plan.replicas.size(), plan.replicas.size() == 1 ? "replica" : "replicas",
      plan.replicas[0].device == "host" ? "the host" : "CUDA", totals.seconds,
      totals.Rates(), totals.wait_seconds);
  PrintDrawnSeeds(plan, std::cout);
  PrintSkipped(totals.skipped, std::cout);
}

Outcome Run(const Flags& flags) {
  MF_ASSIGN_OR_RETURN(const PipelineFile file, LoadWithFlags(flags));
  const Interrupt interrupt;
  MF_ASSIGN_OR_RETURN(Job job, Within(flags.file, Job::Start(file, flags)));
  Totals totals;
  absl::Status status;
  {
    ProgressBar progress(job.total_steps());
    status = job.ForEachStep(interrupt.token(), [&](const Step& step) {
      totals.Count(step, job.plan());
      totals.seconds = job.seconds();
      progress.Show(totals, step.epoch());
      return absl::OkStatus();
    });
  }
  totals.seconds = job.seconds();
  totals.wait_seconds = job.wait_seconds();
  totals.skipped = job.skipped();
  const bool interrupted = interrupt.signal() != 0;
  if (status.ok() && flags.json) {
    std::cout << RunJson(totals, job.plan(), interrupted) << '\n';
  } else if (status.ok()) {
    PrintSummary(totals, job.plan(), interrupted);
  }
  return AfterSteps(flags, status, interrupt);
}

Outcome Dump(const Flags& flags) {
  MF_ASSIGN_OR_RETURN(const PipelineFile file, LoadWithFlags(flags));
  const Interrupt interrupt;
  MF_ASSIGN_OR_RETURN(Job job, Within(flags.file, Job::Start(file, flags)));
  if (isatty(STDERR_FILENO) != 0) PrintDrawnSeeds(job.plan(), std::cerr);
  const absl::Status status =
      job.ForEachStep(interrupt.token(), [&](const Step& step) {
        MF_ASSIGN_OR_RETURN(const std::string line,
                            StepJson(step, job.plan(), file.feed.remainder));
        std::cout << line << '\n';
        return OutputStatus();
      });
  if (isatty(STDERR_FILENO) != 0) PrintSkipped(job.skipped(), std::cerr);
  return AfterSteps(flags, status, interrupt);
}

absl::Status Explain(const Flags& flags) {
  MF_ASSIGN_OR_RETURN(const PipelineFile file, LoadWithFlags(flags));
  MF_ASSIGN_OR_RETURN(
      const auto strategy,
      Within(flags.file, MirroredStrategy::Create(file.strategy)));
  MF_ASSIGN_OR_RETURN(
      const Plan plan,
      Within(flags.file, strategy.Explain(file.data, file.feed)));
  if (flags.json) {
    std::cout << PlanJson(plan) << '\n';
  } else {
    std::cout << plan;
  }
  return absl::OkStatus();
}

absl::Status Inspect(const Flags& flags) {
  MF_ASSIGN_OR_RETURN(const internal::Survey survey,
                      internal::SurveyFile(flags.file));
  std::cout << (flags.json ? SurveyJson(flags.file, survey) + '\n'
                           : InspectText(flags.file, survey));
  return survey.damage;
}

absl::Status Devices(const Flags& flags) {
  MF_ASSIGN_OR_RETURN(const auto host,
                      MirroredStrategy::Create({.devices = {"host"}}));
  const absl::StatusOr<std::vector<DeviceInfo>> gpus = ListGpus();
  std::vector<DeviceInfo> devices = gpus.value_or(std::vector<DeviceInfo>());
  devices.insert(devices.begin(), host.device(0));
  if (flags.json) {
    std::cout << DevicesJson(devices) << '\n';
    return absl::OkStatus();
  }
  for (const DeviceInfo& device : devices) {
    std::cout << absl::StrFormat("%-8s %s, %s\n", device.name, device.model,
                                 internal::FormatBytes(device.memory_bytes));
  }
  std::cout << "\nthreads: " << host.threads()
            << "\nbuilt in: " << (BuiltWithCuda() ? "host, cuda" : "host")
            << "\nauto chooses: ";
  if (gpus.ok()) {
    std::cout << "cuda\n";
  } else {
    std::cout << "host (" << gpus.status().message() << ")\n";
  }
  return absl::OkStatus();
}

Outcome Dispatch(const Flags& flags) {
  switch (flags.command) {
    case Command::kRun:
      return Run(flags);
    case Command::kDump:
      return Dump(flags);
    case Command::kExplain:
      return Explain(flags);
    case Command::kInspect:
      return Inspect(flags);
    case Command::kDevices:
      return Devices(flags);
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
