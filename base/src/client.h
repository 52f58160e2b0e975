// Feeds share threads. A client stands for one feed: the memory that a thread
// allocates for it counts against its budget, and what the thread is doing can
// be told.

#ifndef MIRRORFEED_BASE_SRC_CLIENT_H_
#define MIRRORFEED_BASE_SRC_CLIENT_H_

#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/src/budget.h"

namespace mirrorfeed::internal {

class WorkingFor;

// Thread-safe.
class Client : public std::enable_shared_from_this<Client> {
 public:
  explicit Client(BudgetPtr memory) : memory_(std::move(memory)) {}

  // The one that this thread works for, and its budget; or null.
  static std::shared_ptr<Client> Current();
  static const BudgetPtr& CurrentBudget();

  const BudgetPtr& memory() const { return memory_; }

  // What its threads are doing now, each once.
  std::set<std::string> Activities() const;

 private:
  friend class WorkingFor;

  const BudgetPtr memory_;
  mutable std::mutex mutex_;
  std::vector<const WorkingFor*> threads_;
};

// While one lives, its thread works for that client, which may be null.
class WorkingFor {
 public:
  explicit WorkingFor(std::shared_ptr<Client> client);
  WorkingFor(const WorkingFor&) = delete;
  WorkingFor& operator=(const WorkingFor&) = delete;
  ~WorkingFor();

 private:
  friend class Client;
  friend class Doing;

  const std::shared_ptr<Client> client_;
  WorkingFor* const outer_;
  mutable std::mutex mutex_;
  std::string_view activity_;
};

// Names what this thread does, for the report of a stall; the innermost one
// counts. It costs about as much as an allocation, so it is not for each row.
class Doing {
 public:
  // `activity` outlives it.
  explicit Doing(std::string_view activity);
  Doing(const Doing&) = delete;
  Doing& operator=(const Doing&) = delete;
  ~Doing();

 private:
  void Swap();

  WorkingFor* const thread_;
  std::string_view other_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_BASE_SRC_CLIENT_H_
