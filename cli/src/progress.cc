#include "cli/src/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <iostream>
#include <string>

#include "absl/strings/str_format.h"

namespace mirrorfeed::cli {
namespace {

constexpr double kSecondsBetweenUpdates = 0.1;
constexpr int kBarWidth = 20;
constexpr char kEraseLine[] = "\r\x1b[K";

// A line that wraps could not be erased.
std::string FitToTerminal(const std::string& line) {
  winsize window = {};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
  return window.ws_col > 0 ? line.substr(0, window.ws_col - 1) : line;
}

}  // namespace

ProgressBar::ProgressBar(std::optional<int64_t> total_steps)
    : total_steps_(total_steps), on_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (on_terminal_) std::cerr << kEraseLine;
}

void ProgressBar::Show(const Totals& totals, int64_t epoch) {
  if (!on_terminal_ || totals.seconds < due_seconds_) return;
  due_seconds_ = totals.seconds + kSecondsBetweenUpdates;
  std::string line;
  if (total_steps_) {
    const double done = static_cast<double>(totals.steps) / *total_steps_;
    const std::string bar(static_cast<size_t>(done * kBarWidth), '#');
    line = absl::StrFormat("[%-*s] %3.0f%%  ", kBarWidth, bar, 100 * done);
  }
  absl::StrAppendFormat(&line, "epoch %d, %d steps, %s", epoch, totals.steps,
                        totals.Rates());
  std::cerr << kEraseLine + FitToTerminal(line);
}

}  // namespace mirrorfeed::cli
