#include "bench/src/lineup.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "base/interface/errors.h"
#include "bench/src/referee.h"

namespace mirrorfeed::bench {
namespace {

// What one rank has seen of an epoch.
struct Seen {
  int64_t rows = 0;
  uint64_t checksum = 0;
};

template <typename Make>
Contender Cached(std::map<std::string, Contender>& cache,
                 const std::string& key, Make make) {
  if (!cache.contains(key)) cache[key] = make();
  return cache[key];
}

// Under DATA, the ranks have the source only together.
bool IsDeliveredWhole(const Ranks& ranks, Referee* referee, bool is_shared) {
  const int64_t epoch = std::ranges::max(ranks.GatherValues<int64_t>(
      referee != nullptr && is_shared ? referee->next_epoch() : 0));
  std::optional<Audit> audit;
  if (referee != nullptr) audit.emplace(referee->Check(epoch));
  const Seen own = audit ? Seen{audit->rows(), audit->checksum()} : Seen();
  Seen seen = is_shared ? Seen() : own;
  for (const Seen& each : ranks.GatherValues(is_shared ? own : Seen())) {
    seen.rows += each.rows;
    seen.checksum += each.checksum;
  }
  return ranks.All(!audit || (seen.rows == audit->source_rows() &&
                              seen.checksum == audit->source_checksum()));
}

}  // namespace

Options Lineup::OptionsFor(const std::string& workload) const {
  Options options = Options::For(workload);
  options.hardware = hardware_;
  options.times_whole_epochs = false;
  const int64_t steps =
      std::llround(method_.scale * options.rows / options.batch);
  if (method_.scale != 1)
    options.rows = std::max<int64_t>(steps, 1) * options.batch;
  return options;
}

Contender Lineup::Feed(Options options, const Workload& workload,
                       const Group& group, Row& row) const {
  options.devices = ranks_.DevicesIn(group);
  options.workers = group.ranks;
  options.worker_index = ranks_.index();
  return Enter("mirrorfeed", options, workload, 1, &row);
}

Contender Lineup::HandLoop(const Options& options, const Workload& workload,
                           const Group& group) {
  const auto key = internal::Concat(options.threads, " ", group.ranks);
  return Cached(hand_loops_, key, [&] {
    Options loop = OptionsFor(options.workload);
    loop.contestant = "hand-loop";
    loop.threads = options.threads;
    if (ranks_.index() >= group.ranks) loop.devices.clear();
    return Enter("hand loop", loop, workload, group.ranks);
  });
}

Contender Lineup::KernelAlone(const Options& options,
                              const Group& group) const {
  Options constant = options;
  constant.contestant = "constant";
  constant.rows = constant.batch;
  constant.devices = ranks_.DevicesIn(group);
  return Enter("the kernel alone", constant, Workload::Make(constant), 1);
}

Contender Lineup::HostMemory(const Group& group) {
  return Cached(copies_, internal::Concat("host ", group.ranks), [&] {
    Options options = OptionsFor("slices-batched");
    options.contestant = "memcpy";
    if (ranks_.index() >= group.ranks) options.devices.clear();
    return Enter("host memory", options, Workload::Make(options),
                 kSliceBytes * group.ranks);
  });
}

Contender Lineup::PinnedCopy(const Group& group) {
  return Cached(copies_, internal::Concat("pinned ", group.devices()), [&] {
    return Copy("staged", ranks_.DevicesIn(group), group.devices());
  });
}

Contender Lineup::DeviceCopy(const Group& group) {
  return Cached(copies_, internal::Concat("device ", group.devices()), [&] {
    return Copy("resident", ranks_.DevicesIn(group), group.devices());
  });
}

Contender Lineup::PinnedCopyTo(const std::vector<std::string>& devices) const {
  return Copy("staged", devices, 1);
}

Contender Lineup::Enter(std::string name, const Options& options,
                        const Workload& workload, double factor,
                        Row* row) const {
  Contender contender = {.name = std::move(name), .factor = factor};
  std::shared_ptr<Referee> referee;
  if (!options.devices.empty()) {
    referee = std::make_shared<Referee>(options, workload);
    const double first_step_seconds = referee->Start();
    referee->WarmUp(method_.seconds / 2);
    contender.time = [referee](double seconds) {
      return referee->Time(seconds);
    };
    if (row != nullptr) {
      row->first_step_seconds = first_step_seconds;
      row->settings = referee->settings();
    }
  }
  contender.checked =
      IsDeliveredWhole(ranks_, referee.get(), options.workers > 1);
  return contender;
}

Contender Lineup::Copy(const std::string& path,
                       const std::vector<std::string>& devices,
                       int64_t gpus) const {
  // Large enough that the calls cost nothing, and that a GPU's cache holds
  // little of the source.
  constexpr int64_t kPinnedRows = 65'536;
  constexpr int64_t kDeviceRows = 262'144;
  const bool is_resident = path == "resident";
  Options options = OptionsFor("slices");
  options.contestant = "copy";
  options.path = path;
  options.devices = devices;
  options.batch =
      std::min(is_resident ? kDeviceRows : kPinnedRows, options.rows);
  options.rows = 3 * options.batch;
  return Enter(is_resident ? "copy within a GPU" : "pinned copy", options,
               Workload::Make(options), kSliceBytes * gpus);
}

}  // namespace mirrorfeed::bench
