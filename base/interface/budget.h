#ifndef MIRRORFEED_BASE_BUDGET_H_
#define MIRRORFEED_BASE_BUDGET_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace mirrorfeed::internal {

// A limit on bytes in use. Thread-safe.
class Budget {
 public:
  // `name` is that of its setting.
  Budget(std::string name, int64_t limit)
      : name_(std::move(name)), limit_(limit) {}

  int64_t limit() const { return limit_; }
  int64_t room() const { return limit_ - used_; }

  // For so many bytes in all.
  absl::Status TooSmall(int64_t needed) const;

 private:
  friend class Charge;

  const std::string name_;
  const int64_t limit_;
  std::atomic<int64_t> used_ = 0;
};

using BudgetPtr = std::shared_ptr<Budget>;

// Bytes that count against a budget for as long as this lives.
class Charge {
 public:
  // `budget` may be null.
  static absl::StatusOr<Charge> Take(const BudgetPtr& budget, int64_t bytes);

  Charge() = default;
  Charge(Charge&& other) noexcept = default;
  Charge& operator=(Charge&& other) noexcept {
    std::swap(budget_, other.budget_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Charge() {
    if (budget_ != nullptr) budget_->used_ -= bytes_;
  }

 private:
  BudgetPtr budget_;
  int64_t bytes_ = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_BASE_BUDGET_H_
