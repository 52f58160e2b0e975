#include "strategy/src/cluster/tf_config.h"

#include <algorithm>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "mirrorfeed/workers.h"

namespace mirrorfeed::internal {

absl::StatusOr<std::optional<LauncherRank>> ParseTfConfig(
    std::string_view json) try {
  const auto config = nlohmann::json::parse(json);
  if (!config.contains("cluster")) return std::nullopt;
  const auto type = config.at("task").at("type").get<std::string>();
  const auto index = config.at("task").at("index").get<int64_t>();
  std::vector<std::string> addresses;
  std::optional<int64_t> listed_at;
  for (const std::string job : {"chief", "master", "worker"}) {
    const auto tasks =
        config.at("cluster").value(job, std::vector<std::string>());
    if (job == type && (index < 0 || index >= std::ssize(tasks)))
      return InvalidArgument("the task's index is ", index, ", but '", job,
                             "' has ", tasks.size(), " addresses");
    if (job == type) listed_at = std::ssize(addresses) + index;
    addresses.insert(addresses.end(), tasks.begin(), tasks.end());
  }
  if (!listed_at) {
    if (type == "evaluator" || config.at("cluster").contains(type))
      return LauncherRank{
          .variables = Concat("TF_CONFIG has the task ", Printable(type))};
    return InvalidArgument("the cluster has no job '", Printable(type), "'");
  }
  const std::string& own = addresses[*listed_at];
  MF_ASSIGN_OR_RETURN(const int64_t resolved,
                      WorkerIndexResolver(addresses).GetWorkerIndex(own));
  if (resolved != *listed_at)
    return InvalidArgument("the address '", Printable(own),
                           "' is listed twice; give each worker its port");
  const auto host_of = [](const std::string& address) {
    return address.substr(0, address.rfind(':'));
  };
  const auto neighbours = [&](int64_t end) {
    return std::ranges::count(std::span(addresses).first(end), host_of(own),
                              host_of);
  };
  return LauncherRank{
      {std::ssize(addresses), resolved},
      {neighbours(std::ssize(addresses)), neighbours(resolved)},
      Concat("TF_CONFIG has worker ", resolved, " of ", addresses.size())};
} catch (const nlohmann::json::exception& error) {
  return InvalidArgument(error.what());
}

}  // namespace mirrorfeed::internal
