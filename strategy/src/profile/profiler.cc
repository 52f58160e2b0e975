#include "strategy/src/profile/profiler.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/interface/feed_context.h"
#include "runtime/interface/stages/map.h"
#include "strategy/src/profile/bottleneck.h"

namespace mirrorfeed::internal {
namespace {

std::vector<Profile::Work> WorkIn(const Readings& readings,
                                  const std::vector<std::string>& names) {
  std::vector<Profile::Work> work;
  for (size_t i = 0; i < names.size(); ++i) {
    // The stages come first.
    const size_t meter = (i + IndexOf(Meter::kFirstStage)) % names.size();
    const auto& [time, time_ahead, rows, bytes] = readings.meters[meter];
    const double seconds = SecondsIn(time + time_ahead);
    if (seconds == 0 || IsWaiting(static_cast<Meter>(meter))) continue;
    work.push_back({names[meter], seconds, rows, bytes});
  }
  return work;
}

}  // namespace

void AddMeters(const Blueprint& blueprint) {
  Client& client = *blueprint.budgets.client;
  ForEachNode(*blueprint.steps, [&client](const Node& node) {
    if (const std::vector<MapStep>* steps = node.stage()->map_steps()) {
      for (const MapStep& step : *steps) {
        if (!step.label.empty()) client.AddMeter(step.label);
      }
    }
    client.AddMeter(node.label());
  });
}

Profile TakeProfile(const Blueprint& blueprint, const Readings& readings,
                    Clock::time_point start_time) {
  Client& client = *blueprint.budgets.client;
  const std::vector<Span> spans = client.TakeSpans();
  const std::vector<std::string> names = client.MeterNames();
  Profile profile = {
      .seconds = readings.seconds(),
      .wait_seconds = readings.SecondsOf(Meter::kTrainerWaits),
      .work = WorkIn(readings, names),
      .ready_slots = static_cast<double>(readings.slots_found) /
                     std::max<int64_t>(readings.slots_taken, 1),
      .bottleneck = FindBottleneck(readings, names, blueprint.plan.threads)};
  for (size_t lane = 0; lane < readings.links.size(); ++lane) {
    const Tally& link = readings.links[lane];
    if (link.time.count() == 0) continue;
    profile.links.push_back({blueprint.mirror->lanes[lane].device->info().name,
                             SecondsIn(link.time), link.bytes});
  }
  for (const auto& [meter, thread, start, end] : spans) {
    profile.timeline.push_back({names[IndexOf(meter)], thread,
                                SecondsIn(start - start_time),
                                SecondsIn(end - start)});
  }
  return profile;
}

}  // namespace mirrorfeed::internal
