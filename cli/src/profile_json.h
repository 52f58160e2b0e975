// A profile for programs: its counters, and its timeline.

#ifndef MIRRORFEED_CLI_PROFILE_JSON_H_
#define MIRRORFEED_CLI_PROFILE_JSON_H_

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "absl/status/status.h"
#include "mirrorfeed/profile.h"

namespace mirrorfeed::cli {

nlohmann::ordered_json ProfileJson(const Profile& profile);

// In the Trace Event format, which Perfetto opens.
absl::Status WriteTrace(const Profile& profile, int64_t worker,
                        const std::string& path);

}  // namespace mirrorfeed::cli

#endif  // MIRRORFEED_CLI_PROFILE_JSON_H_
