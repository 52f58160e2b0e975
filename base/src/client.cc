#include "base/src/client.h"

#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <utility>

namespace mirrorfeed::internal {
namespace {

thread_local WorkingFor* innermost_work = nullptr;

}  // namespace

std::shared_ptr<Client> Client::Current() {
  return innermost_work != nullptr ? innermost_work->client_ : nullptr;
}

const BudgetPtr& Client::CurrentBudget() {
  static const auto& none = *new BudgetPtr();
  return innermost_work != nullptr && innermost_work->client_ != nullptr
             ? innermost_work->client_->memory_
             : none;
}

std::set<std::string> Client::Activities() const {
  std::set<std::string> activities;
  const std::lock_guard lock(mutex_);
  for (const WorkingFor* thread : threads_) {
    const std::lock_guard held(thread->mutex_);
    if (!thread->activity_.empty()) activities.emplace(thread->activity_);
  }
  return activities;
}

WorkingFor::WorkingFor(std::shared_ptr<Client> client)
    : client_(std::move(client)), outer_(innermost_work) {
  if (client_ != nullptr) {
    const std::lock_guard lock(client_->mutex_);
    client_->threads_.push_back(this);
  }
  innermost_work = this;
}

WorkingFor::~WorkingFor() {
  innermost_work = outer_;
  if (client_ == nullptr) return;
  const std::lock_guard lock(client_->mutex_);
  std::erase(client_->threads_, this);
}

Doing::Doing(std::string_view activity)
    : thread_(innermost_work), other_(activity) {
  Swap();
}

Doing::~Doing() { Swap(); }

void Doing::Swap() {
  if (thread_ == nullptr) return;
  const std::lock_guard lock(thread_->mutex_);
  std::swap(thread_->activity_, other_);
}

}  // namespace mirrorfeed::internal
