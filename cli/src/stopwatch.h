#ifndef MIRRORFEED_CLI_STOPWATCH_H_
#define MIRRORFEED_CLI_STOPWATCH_H_

#include <chrono>

namespace mirrorfeed::cli {

class Stopwatch {
 public:
  double seconds() const {
    return std::chrono::duration<double>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_ = Clock::now();
};

}  // namespace mirrorfeed::cli

#endif  // MIRRORFEED_CLI_STOPWATCH_H_
