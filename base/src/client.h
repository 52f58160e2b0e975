// Feeds share threads. A client stands for one feed: the memory that a thread
// allocates for it counts against its budget, what the thread is doing can be
// told, and its time is counted.

#ifndef MIRRORFEED_BASE_SRC_CLIENT_H_
#define MIRRORFEED_BASE_SRC_CLIENT_H_

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/src/budget.h"
#include "base/src/meter.h"

namespace mirrorfeed::internal {

class WorkingFor;

// Thread-safe.
class Client {
 public:
  // Later spans are dropped, until these have been taken.
  static constexpr size_t kMostSpans = size_t{1} << 20;

  explicit Client(BudgetPtr memory, bool keeps_spans = false);

  // The one that this thread works for, and its budget; or null.
  static std::shared_ptr<Client> Current();
  static const BudgetPtr& CurrentBudget();

  const BudgetPtr& memory() const { return memory_; }

  // What its threads are doing now, each once.
  std::set<std::string> Activities() const;

  // Gives a stage of the plan a meter of its own, before any thread works.
  void AddMeter(const std::string& label);
  // The current client's meter for a stage. Those of inner pipelines, which may
  // be countless, share one whatever their arguments.
  static Meter MeterFor(std::string_view label);

  // Both are by meter, and the tallies are up to this moment.
  std::vector<std::string> MeterNames() const;
  std::vector<Tally> Tallies() const;

  std::vector<Span> TakeSpans();

 private:
  friend class WorkingFor;
  friend class Doing;

  // With `mutex_` held.
  Meter FindOrAdd(const std::string& name);

  const BudgetPtr memory_;
  const bool keeps_spans_;
  mutable std::mutex mutex_;
  std::vector<const WorkingFor*> threads_;
  std::map<std::string, Meter, std::less<>> stages_;
  // Of the threads that have left.
  std::vector<Tally> tallies_;
  std::vector<Span> spans_;
};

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

#endif  // MIRRORFEED_BASE_SRC_CLIENT_H_
