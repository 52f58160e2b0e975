#include "strategy/src/cluster/slurm_task.h"

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "base/interface/errors.h"

namespace mirrorfeed::internal {
namespace {

// The first of a file's entries that has `text`, if the file can be read.
std::optional<std::string> EntryWith(const std::string& path, char separator,
                                     const std::string& text) {
  std::ifstream file(path);
  for (std::string entry; std::getline(file, entry, separator);) {
    if (absl::StrContains(entry, text)) return entry;
  }
  return std::nullopt;
}

std::string FileOfTask(const char* name) {
  const char* const task = std::getenv("SLURM_TASK_PID");
  return task != nullptr ? Concat("/proc/", task, "/", name) : "";
}

}  // namespace

bool IsInBatchScript() {
  // Sites may have no cgroups, or may hide others' processes.
  if (EntryWith("/proc/self/cgroup", '\n', "/step_batch")) return true;
  const std::string key = "PPid:";
  const auto line = EntryWith(FileOfTask("status"), '\n', key);
  int64_t parent = 0;
  // Its title is such as "slurmstepd: [17.batch]".
  return line && absl::SimpleAtoi(line->substr(key.size()), &parent) &&
         EntryWith(Concat("/proc/", parent, "/cmdline"), '\0', ".batch]");
}

bool IsOnSlurmTerminal() {
  return std::getenv("SLURM_PTY_PORT") != nullptr &&
         std::ifstream("/dev/tty").is_open();
}

bool SlurmTaskBeganWith(std::string_view variable) {
  const std::string start = Concat(variable, "=");
  std::ifstream environment(FileOfTask("environ"));
  for (std::string entry; std::getline(environment, entry, '\0');) {
    if (entry.starts_with(start)) return true;
  }
  return false;
}

}  // namespace mirrorfeed::internal
