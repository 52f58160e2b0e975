#include "io/interface/environment.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <vector>

namespace mirrorfeed::internal {
namespace {

// With those that AWS's libraries read.
constexpr auto kSnapshotPrefixes = std::to_array<std::string_view>(
    {"ALL_PROXY=", "AWS_",
     "CURL_CA_BUNDLE=", "HOME=", "HTTPS_PROXY=", "HTTP_PROXY=", "MIRRORFEED_",
     "NO_PROXY=", "S2N_", "SSL_CERT_", "XDG_CACHE_HOME=", "all_proxy=",
     "http_proxy=", "https_proxy=", "no_proxy="});

// None is freed, so a reader needs no lock. These variables seldom change.
struct VariableSnapshot {
  std::vector<std::string> variables;
  std::vector<const char*> pointers;
  const VariableSnapshot* earlier = nullptr;
};

bool IsProgramsThread() {
  std::array<char, 16> name = {};
  prctl(PR_GET_NAME, name.data());
  return !std::string_view(name.data()).starts_with("mf-");
}

std::atomic<const VariableSnapshot*> latest_snapshot = nullptr;
std::atomic<bool (*)()> may_read_environment = IsProgramsThread;

template <typename Visit>
void ForEachWantedVariable(Visit visit) {
  for (char** each = environ; each != nullptr && *each != nullptr; ++each) {
    const char* const variable = *each;
    if (std::ranges::any_of(kSnapshotPrefixes, [&](std::string_view prefix) {
          return variable[0] == prefix[0] &&
                 std::string_view(variable).starts_with(prefix);
        }))
      visit(variable);
  }
}

bool IsUpToDate(const VariableSnapshot& snapshot) {
  size_t count = 0;
  bool is_same = true;
  ForEachWantedVariable([&](const char* variable) {
    is_same = is_same && count < snapshot.variables.size() &&
              snapshot.variables[count] == variable;
    ++count;
  });
  return is_same && count == snapshot.variables.size();
}

void TakeVariableSnapshot() {
  auto* const snapshot = new VariableSnapshot;
  ForEachWantedVariable([snapshot](const char* variable) {
    snapshot->variables.emplace_back(variable);
  });
  for (const std::string& variable : snapshot->variables)
    snapshot->pointers.push_back(variable.c_str());
  snapshot->pointers.push_back(nullptr);
  snapshot->earlier = latest_snapshot.exchange(snapshot);
}

}  // namespace

void RefreshEnvironment() {
  if (!may_read_environment.load()()) return;
  const VariableSnapshot* const latest = latest_snapshot;
  if (latest == nullptr || !IsUpToDate(*latest)) TakeVariableSnapshot();
}

void SetEnvironmentReaders(bool (*may_read)()) {
  may_read_environment = may_read;
}

const char* const* EnvironmentSnapshot() {
  if (latest_snapshot == nullptr) TakeVariableSnapshot();
  return latest_snapshot.load()->pointers.data();
}

std::string SnapshotVariable(std::string_view name) {
  for (const char* const* each = EnvironmentSnapshot(); *each != nullptr;
       ++each) {
    const std::string_view variable = *each;
    if (variable.substr(0, variable.find('=')) == name)
      return std::string(variable.substr(variable.find('=') + 1));
  }
  return "";
}

}  // namespace mirrorfeed::internal
