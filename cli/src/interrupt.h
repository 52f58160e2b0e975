#ifndef MIRRORFEED_CLI_INTERRUPT_H_
#define MIRRORFEED_CLI_INTERRUPT_H_

#include <atomic>
#include <stop_token>
#include <thread>

namespace mirrorfeed::cli {

// Turns Ctrl-C or SIGTERM into a request to stop. Another, a second or more
// later, ends the process. Make it before any other thread, which then inherits
// its mask.
class Interrupt {
 public:
  Interrupt();
  ~Interrupt();

  std::stop_token token() const { return source_.get_token(); }
  // The signal's number, or 0.
  int signal() const { return signal_; }
  // Another worker has had a signal, so this one ends as after SIGTERM.
  void StopWithOthers();

 private:
  void Watch(const std::stop_token& closing);

  std::stop_source source_;
  std::atomic<int> signal_ = 0;
  std::jthread watcher_;
};

}  // namespace mirrorfeed::cli

#endif  // MIRRORFEED_CLI_INTERRUPT_H_
