// Scopes by which a thread says which client it works for, and what it does.

#ifndef MIRRORFEED_BASE_TRACE_SCOPE_H_
#define MIRRORFEED_BASE_TRACE_SCOPE_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "base/interface/feed_context.h"
#include "base/interface/meter.h"

namespace mirrorfeed::internal {

// While one lives, its thread works for that client, which may be null.
class WorkingFor {
 public:
  explicit WorkingFor(std::shared_ptr<Client> client, bool is_ahead = false);
  WorkingFor(const WorkingFor&) = delete;
  WorkingFor& operator=(const WorkingFor&) = delete;
  ~WorkingFor();

 private:
  friend class Client;
  friend class Doing;
  using Time = std::chrono::steady_clock::time_point;

  // This thread's, or null.
  static const WorkingFor* Innermost();

  // The time since the last change of meter.
  Tally Running(Time now) const;
  void AddTo(std::vector<Tally>& tallies) const;

  const std::shared_ptr<Client> client_;
  WorkingFor* const outer_;
  const bool is_ahead_;
  // Others take it only to report, so the thread counts without contention.
  mutable std::mutex mutex_;
  std::string_view activity_;
  Meter meter_ = Meter::kPlanning;
  Time since_ = std::chrono::steady_clock::now();
  std::vector<Tally> tallies_;
};

// Says what this thread does: for the profile, for NVTX, and for the report of
// a stall. The innermost one counts. It costs a few allocations' time, so it is
// not for each row.
class Doing {
 public:
  // For a stage. Its label outlives this.
  Doing(const std::string& label, Meter meter)
      : Doing(meter, label.c_str(), label) {}
  // With what a stall should name, if not what it named before.
  explicit Doing(Meter meter, std::string_view activity = {})
      : Doing(meter, NameOf(meter), activity) {}
  Doing(const Doing&) = delete;
  Doing& operator=(const Doing&) = delete;
  ~Doing();

  void Count(int64_t rows, int64_t bytes) {
    done_.rows += rows;
    done_.bytes += bytes;
  }

 private:
  Doing(Meter meter, const char* name, std::string_view activity);

  // Exchanges these with the thread's, and returns when.
  WorkingFor::Time Swap();

  WorkingFor* const thread_;
  Meter meter_;
  std::string_view activity_;
  WorkingFor::Time start_;
  Tally done_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_BASE_TRACE_SCOPE_H_
