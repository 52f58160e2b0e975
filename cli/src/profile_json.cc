#include "cli/src/profile_json.h"

#include <array>

#include "base/src/errors.h"
#include "base/src/whole_file.h"
#include "cli/src/json_values.h"

namespace mirrorfeed::cli {

Json ProfileJson(const Profile& profile) {
  Json work = Json::array();
  for (const auto& [name, seconds, rows, bytes] : profile.work) {
    work.push_back({{"name", name},
                    {"seconds", seconds},
                    {"rows", rows},
                    {"bytes", bytes}});
  }
  Json links = Json::array();
  for (const auto& [device, seconds, bytes] : profile.links) {
    links.push_back(
        {{"device", device}, {"seconds", seconds}, {"bytes", bytes}});
  }
  constexpr std::array kKinds = {"trainer", "storage", "stage", "link",
                                 "other_workers"};
  const auto& [kind, name, advice] = profile.bottleneck;
  return {{"seconds", profile.seconds},
          {"wait_seconds", profile.wait_seconds},
          {"work", work},
          {"links", links},
          {"ready_slots", profile.ready_slots},
          {"slots", profile.slots},
          {"threads", profile.threads},
          {"bottleneck",
           {{"kind", kKinds[static_cast<size_t>(kind)]},
            {"name", name},
            {"advice", advice}}}};
}

absl::Status WriteTrace(const Profile& profile, int64_t worker,
                        const std::string& path) {
  // An event at a time, since a tree of a million would take a gigabyte.
  std::string events;
  for (const auto& [name, thread, start, seconds] : profile.timeline) {
    const Json event = {{"name", name},      {"ph", "X"},
                        {"pid", worker + 1}, {"tid", thread},
                        {"ts", start * 1e6}, {"dur", seconds * 1e6}};
    events += events.empty() ? "\n" : ",\n";
    events += JsonText(event);
  }
  return internal::Within(path,
                          internal::WriteWholeFile(
                              path, {R"({"traceEvents":[)", events, "\n]}\n"}));
}

}  // namespace mirrorfeed::cli
