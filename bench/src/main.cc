// One contestant, alone or as a child of bench/compare. bench/child.py has the
// protocol.

#include <exception>
#include <iomanip>
#include <iostream>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "bench/src/options.h"
#include "bench/src/referee.h"
#include "bench/src/reply.h"
#include "mirrorfeed/strategy.h"

namespace mirrorfeed::bench {
namespace {

void Describe() {
  Reply reply;
  reply.Text("build", MIRRORFEED_BUILD).Number("threads", DefaultThreads());
  if (const auto gpus = ListGpus(); !gpus.ok()) {
    reply.Text("no_gpu", std::string(gpus.status().message()));
  } else {
    reply.Text("gpu", gpus->front().model)
        .Text("cuda", Hardware::Real().Versions());
  }
  for (const char* workload :
       {"slices", "slices-batched", "cheap-map", "small-images", "records",
        "tokens", "images", "images-recipe"}) {
    reply.Number(std::string("rows of ") + workload,
                 Options::For(workload).rows);
  }
  reply.Send();
}

void Answer(const std::string& command, double seconds, Referee& referee) {
  Reply reply;
  if (command == "start") {
    reply.Number("first_step_seconds", referee.Start());
  } else if (!referee.has_started()) {
    throw std::invalid_argument("the first command must be start");
  } else if (command == "warm-up") {
    referee.WarmUp(seconds);
    reply.Text("settings", referee.settings())
        .Number("stated_bytes", referee.stated_bytes());
  } else if (command == "idle") {
    reply.Number("idle_cpu_share", Referee::IdleCpuShare(seconds));
  } else if (command == "gap") {
    reply.Number("epoch_gap_seconds", referee.EpochGapSeconds());
  } else if (command == "round") {
    const Round round = referee.Time(seconds);
    reply.Number("rows", round.rows)
        .Number("seconds", round.seconds)
        .Number("median_wait_seconds", round.median_wait_seconds)
        .Number("p99_wait_seconds", round.p99_wait_seconds);
  } else if (command == "check") {
    const Audit audit = referee.Check();
    reply.Number("rows", audit.rows());
    if (const std::optional<RecipeTally>& tally = audit.tally()) {
      tally->AddTo(reply);
    } else {
      reply.Number("rows_in_place", audit.rows_in_place())
          .Number("checksum", audit.checksum())
          .Number("source_checksum", audit.source_checksum());
    }
  } else {
    throw std::invalid_argument("unknown command " + command);
  }
  reply.Send();
}

void Serve(const Options& options) {
  Referee referee(options, Workload::Make(options));
  Reply().Number("source_bytes", referee.source_bytes()).Send();
  std::string command;
  for (double seconds = 0; std::cin >> command >> seconds;) {
    Answer(command, seconds, referee);
  }
}

void RunAlone(const Options& options) {
  if (options.check != 0 && options.workload == "images-recipe") {
    throw std::invalid_argument("only bench/compare can check images-recipe");
  }
  Referee referee(options, Workload::Make(options));
  const double first_step = referee.Start();
  referee.WarmUp(options.seconds / 10);
  const Round round = referee.Time(options.seconds);
  std::cout << referee.settings() << '\n'
            << std::fixed << std::setprecision(0) << round.rate()
            << std::setprecision(2) << " rows/s; first step "
            << first_step * 1e3 << " ms; wait "
            << round.median_wait_seconds * 1e6 << " us, p99 "
            << round.p99_wait_seconds * 1e6 << " us\n";
  if (options.check == 0) return;
  const Audit audit = referee.Check();
  if (audit.checksum() != audit.source_checksum()) {
    throw std::runtime_error("an epoch's checksum is not that of the source");
  }
  std::cout << "checksums match\n";
}

int Main(std::span<char* const> words) {
  const std::string_view first = words.empty() ? "" : words.front();
  if (first.empty() || first == "--help" || first == "-h") {
    (first.empty() ? std::cerr : std::cout) << kUsage;
    return first.empty() ? 2 : 0;
  }
  std::string failure;
  try {
    if (first == "describe") {
      Describe();
    } else if (const Options options = Options::Parse(words); options.serve) {
      Serve(options);
    } else {
      RunAlone(options);
    }
    return 0;
  } catch (const absl::BadStatusOrAccess& error) {
    failure = error.status().ToString();  // Its what() may leave that out.
  } catch (const std::exception& error) {
    failure = error.what();
  }
  std::cerr << "mirrorfeed_bench: " << failure << '\n';
  return 1;
}

}  // namespace
}  // namespace mirrorfeed::bench

int main(int argc, char** argv) {
  return mirrorfeed::bench::Main({argv + 1, argv + argc});
}
