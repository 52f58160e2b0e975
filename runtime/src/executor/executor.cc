#include "runtime/interface/executor/executor.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <thread>
#include <vector>

#include "base/interface/trace_scope.h"

namespace mirrorfeed::internal {
namespace {

// A last task usually ends sooner than a sleeping thread could be woken.
constexpr std::chrono::microseconds kSpinTime{50};

}  // namespace

bool Job::RunOne() {
  if (!has_unclaimed()) return false;
  const int64_t task = next_++;
  if (task >= tasks_) return false;
  run_(task);
  Retire(1);
  return true;
}

void Job::Finish() {
  while (RunOne()) {
  }
  std::optional<TraceScope> waiting;
  if (!done()) waiting.emplace(Meter::kAwaitingThreads);
  const auto give_up = std::chrono::steady_clock::now() + kSpinTime;
  while (!done() && std::chrono::steady_clock::now() < give_up) {
    std::this_thread::yield();
  }
  std::unique_lock lock(mutex_);
  finished_.wait(lock, [this] { return done(); });
}

void Job::Cancel() {
  const int64_t claimed = next_.exchange(tasks_);
  if (claimed < tasks_) Retire(tasks_ - claimed);
}

void Job::Retire(int64_t count) {
  if (unfinished_.fetch_sub(count) != count) return;
  const std::lock_guard lock(mutex_);
  finished_.notify_all();
}

// The jobs that want help. A worker stays until there is none, so jobs that
// overlap cost no wake-up, and no more workers are ever asked for than exist.
struct Executor::JobQueue {
  struct Offer {
    std::shared_ptr<Job> job;
    int64_t seats;
  };

  void DropStaleOffers() {
    std::erase_if(offers, [](const Offer& offer) {
      return offer.seats == 0 || !offer.job->has_unclaimed();
    });
  }

  std::shared_ptr<Job> TakeSeatOrLeave() {
    const std::lock_guard lock(mutex);
    DropStaleOffers();
    if (offers.empty()) {
      --called_workers;
      return nullptr;
    }
    --offers.front().seats;
    return offers.front().job;
  }

  void Work() {
    while (const std::shared_ptr<Job> job = TakeSeatOrLeave()) {
      const ContextScope work(job->feed_context());
      while (job->RunOne()) {
      }
    }
  }

  std::mutex mutex;
  std::vector<Offer> offers;
  int64_t called_workers = 0;
};

Executor::Executor(int threads)
    : jobs_(std::make_shared<JobQueue>()),
      workers_(threads - 1, [jobs = jobs_] { jobs->Work(); }),
      io_(threads) {}

void Executor::Run(int64_t tasks, std::function<void(int64_t)> run) {
  const auto job = std::make_shared<Job>(tasks, std::move(run));
  Share(job, threads());
  job->Finish();
}

void Executor::Share(std::shared_ptr<Job> job, int64_t max_threads) {
  const int64_t seats =
      std::min({job->tasks(), max_threads - 1, int64_t{workers_.count()}});
  if (seats <= 0) return;
  int64_t calls = 0;
  {
    const std::lock_guard lock(jobs_->mutex);
    jobs_->DropStaleOffers();
    jobs_->offers.push_back({std::move(job), seats});
    calls = std::min(seats, workers_.count() - jobs_->called_workers);
    jobs_->called_workers += calls;
  }
  for (; calls > 0; --calls) workers_.Call();
}

}  // namespace mirrorfeed::internal
