#ifndef MIRRORFEED_CLI_PROGRESS_H_
#define MIRRORFEED_CLI_PROGRESS_H_

#include <cstdint>
#include <optional>

#include "cli/src/totals.h"

namespace mirrorfeed::cli {

// One line on stderr, if that is a terminal, which is erased at the end.
class ProgressBar {
 public:
  explicit ProgressBar(std::optional<int64_t> total_steps);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // Cheap enough to call for every step.
  void Show(const Totals& totals, int64_t epoch);

 private:
  const std::optional<int64_t> total_steps_;
  const bool on_terminal_;
  double due_seconds_ = 0;
};

}  // namespace mirrorfeed::cli

#endif  // MIRRORFEED_CLI_PROGRESS_H_
