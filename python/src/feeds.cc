// Strategies and their feeds.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "base/interface/fork.h"
#include "base/interface/mutex.h"
#include "io/interface/environment.h"
#include "mirrorfeed/pipeline_file.h"
#include "mirrorfeed/status_macros.h"
#include "python/src/blocking.h"
#include "python/src/mailbox.h"
#include "python/src/module.h"
#include "python/src/steps.h"
#include "strategy/interface/cluster/launch.h"

namespace mirrorfeed::python {
namespace {

using Clock = std::chrono::steady_clock;

struct OpenStrategy {
  OpenStrategy(MirroredStrategy strategy,
               std::shared_ptr<PythonMailbox> mailbox)
      : strategy(std::move(strategy)), mailbox(std::move(mailbox)) {}
  OpenStrategy(const OpenStrategy&) = delete;
  OpenStrategy& operator=(const OpenStrategy&) = delete;
  ~OpenStrategy() {
    if (mailbox != nullptr) mailbox->Close();
  }

  const MirroredStrategy strategy;
  const std::shared_ptr<PythonMailbox> mailbox;
};

class PythonStrategy {
 public:
  PythonStrategy(const PipelineFile& settings, std::optional<int64_t> workers,
                 int64_t worker_index, nb::handle callback) {
    const auto mailbox = callback.is_none()
                             ? nullptr
                             : std::make_shared<PythonMailbox>(callback);
    StrategyOptions options = settings.strategy;
    options.workers = workers.value_or(kAuto);
    options.worker_index = worker_index;
    options.mailbox = mailbox;
    open_ = RunInterruptibly(
        [options, mailbox]() -> absl::StatusOr<std::shared_ptr<OpenStrategy>> {
          MF_ASSIGN_OR_RETURN(auto made, MirroredStrategy::Create(options));
          return MakeDestroyedOnThread<OpenStrategy>(std::move(made), mailbox);
        },
        [&] {
          if (mailbox != nullptr) mailbox->Close();
        });
  }

  const MirroredStrategy& get() const { return open_->strategy; }

  // Calls `work(strategy)` as RunInterruptibly does. A call that is given up
  // would leave a cluster out of step, so then it fails as a whole.
  template <typename Work>
  auto Run(Work work) const {
    ValueOrRaise(process_.Check());
    return RunInterruptibly(
        [open = open_, work = std::move(work)] { return work(open->strategy); },
        [this] {
          if (get().in_cluster())
            get().Abort(absl::AbortedError("it was interrupted"));
        });
  }

  const internal::OwningProcess& process() const { return process_; }

 private:
  internal::OwningProcess process_;
  std::shared_ptr<OpenStrategy> open_;
};

// One thread at a time may use a feed.
class OpenFeed {
 public:
  OpenFeed(PythonStrategy strategy, Feed feed)
      : strategy_(std::move(strategy)), feed_(std::move(feed)) {}

  const PythonStrategy& strategy() const { return strategy_; }
  const Plan& plan() const { return feed_.plan(); }
  void Cancel() { feed_.Cancel(); }

  // Calls `work(feed)` once no other thread uses it.
  template <typename Work>
  auto Use(Clock::time_point deadline, const Work& work)
      -> decltype(work(std::declval<Feed&>())) {
    if (!Acquire(deadline))
      return absl::DeadlineExceededError("another thread is using the feed");
    const absl::Cleanup release = [this] { Release(); };
    return work(feed_);
  }

 private:
  bool Acquire(Clock::time_point deadline) {
    const internal::MutexLock lock(mutex_);
    while (is_in_use_ && released_.WaitUntil(mutex_, deadline)) continue;
    return !std::exchange(is_in_use_, true);
  }

  void Release() {
    const internal::MutexLock lock(mutex_);
    is_in_use_ = false;
    released_.NotifyOne();
  }

  // First, since a feed uses its mailbox to the last.
  const PythonStrategy strategy_;
  Feed feed_;

  internal::Mutex mutex_;
  internal::CondVar released_;
  bool is_in_use_ ABSL_GUARDED_BY(mutex_) = false;
};

// Any thread may use it.
class PythonFeed {
 public:
  PythonFeed(const PythonStrategy& strategy, const Dataset& data,
             const PipelineFile& settings, bool whole_elements,
             bool prefetch_next_epoch, const std::optional<Position>& start)
      : process_(strategy.process()) {
    FeedOptions options = settings.feed;
    options.whole_elements = whole_elements;
    options.prefetch_next_epoch = prefetch_next_epoch;
    options.start = start;
    open_ = strategy.Run([strategy, data, options](const MirroredStrategy& own)
                             -> absl::StatusOr<std::shared_ptr<OpenFeed>> {
      MF_ASSIGN_OR_RETURN(Feed feed, own.Distribute(data, options));
      return MakeDestroyedOnThread<OpenFeed>(strategy, std::move(feed));
    });
  }

  std::optional<SharedStep> Next(std::optional<double> seconds) {
    using Seconds = std::chrono::duration<double>;
    const std::shared_ptr<OpenFeed> open = Open();
    internal::RefreshEnvironment();
    const Clock::time_point start = Clock::now();
    while (true) {
      const Clock::time_point now = Clock::now();
      const Seconds left =
          seconds ? Seconds(*seconds) - Seconds(now - start) : Seconds::max();
      const Clock::time_point deadline =
          now + std::chrono::duration_cast<Clock::duration>(
                    std::clamp<Seconds>(left, {}, kSignalPeriod));
      absl::StatusOr<std::optional<Step>> next = [&] {
        const ReleasedGil released;
        return open->Use(deadline,
                         [&](Feed& feed) { return feed.Next(deadline); });
      }();
      // A cluster that has reached its time limit gives that code at once.
      if (absl::IsDeadlineExceeded(next.status()) && left > kSignalPeriod &&
          Clock::now() >= deadline) {
        CheckSignals();
        continue;
      }
      std::optional<Step> step = ValueOrRaise(std::move(next));
      if (!step) return std::nullopt;
      return SharedStep{std::make_shared<Step>(*std::move(step))};
    }
  }

  // Calls `work(feed)` as PythonStrategy::Run does.
  template <typename Work>
  auto Run(Work work) {
    const std::shared_ptr<OpenFeed> open = Open();
    return open->strategy().Run(
        [open, work = std::move(work)](const MirroredStrategy& /*strategy*/) {
          return open->Use(Clock::time_point::max(), work);
        });
  }

  Plan plan() { return Open()->plan(); }

  void Close() {
    if (!process_.is_current()) return;
    std::shared_ptr<OpenFeed> open;
    {
      const internal::MutexLock lock(mutex_);
      open.swap(open_);
    }
    if (open != nullptr) open->Cancel();
  }

 private:
  std::shared_ptr<OpenFeed> Open() {
    ValueOrRaise(process_.Check());
    const internal::MutexLock lock(mutex_);
    if (open_ == nullptr) throw nb::value_error("the feed is closed");
    return open_;
  }

  const internal::OwningProcess process_;
  internal::Mutex mutex_;
  std::shared_ptr<OpenFeed> open_ ABSL_GUARDED_BY(mutex_);
};

std::vector<nb::bytes> AllGather(const PythonStrategy& self,
                                 const nb::bytes& own) {
  std::vector<nb::bytes> all;
  for (const std::string& each :
       self.Run([own = FromBytes(own)](const MirroredStrategy& strategy) {
         return strategy.AllGatherBytes(own);
       }))
    all.push_back(ToBytes(each));
  return all;
}

void BindPosition(nb::module_& module) {
  nb::class_<Position>(module, "Position")
      .def_static("from_bytes",
                  [](const nb::bytes& bytes) {
                    return ValueOrRaise(Position::FromBytes(FromBytes(bytes)));
                  })
      .def("to_bytes",
           [](const Position& self) {
             return ToBytes(ValueOrRaise(self.ToBytes()));
           })
      .def_prop_ro("epoch", &Position::epoch)
      .def_prop_ro("step", &Position::step)
      .def_prop_ro("taken", &Position::taken);
}

void BindStrategy(nb::module_& module) {
  using Self = const PythonStrategy&;
  nb::class_<PythonStrategy>(module, "Strategy")
      .def(nb::init<const PipelineFile&, std::optional<int64_t>, int64_t,
                    nb::handle>(),
           "settings"_a, "workers"_a.none(), "worker_index"_a,
           "mailbox"_a.none())
      .def_prop_ro("replicas", [](Self self) { return self.get().replicas(); })
      .def_prop_ro("workers", [](Self self) { return self.get().workers(); })
      .def_prop_ro("worker_index",
                   [](Self self) { return self.get().worker_index(); })
      .def_prop_ro(
          "ranks",
          [](Self self) {
            const auto& [data, tensor, context, pipeline] = self.get().ranks();
            std::vector<std::pair<int64_t, int64_t>> places;
            for (const auto& [rank, size] : {data, tensor, context, pipeline})
              places.emplace_back(rank, size);
            return places;
          })
      .def_prop_ro("in_cluster",
                   [](Self self) { return self.get().in_cluster(); })
      .def_prop_ro("devices",
                   [](Self self) {
                     std::vector<std::string> names(self.get().replicas());
                     for (int i = 0; i < self.get().replicas(); ++i)
                       names[i] = self.get().device(i).name;
                     return names;
                   })
      .def("explain",
           [](Self self, const Dataset& data, const PipelineFile& settings,
              bool whole_elements) {
             FeedOptions options = settings.feed;
             options.whole_elements = whole_elements;
             return self.Run([data, options](const MirroredStrategy& strategy) {
               return strategy.Explain(data, options);
             });
           })
      .def("all_gather", AllGather)
      .def("gather_position",
           [](Self self, const Position& own) {
             return self.Run([own](const MirroredStrategy& strategy) {
               return strategy.GatherPosition(own);
             });
           })
      .def("barrier",
           [](Self self) {
             self.Run([](const MirroredStrategy& strategy) {
               return strategy.Barrier();
             });
           })
      .def("agree_to_stop", [](Self self, bool wants_to_stop) {
        return self.Run([wants_to_stop](const MirroredStrategy& strategy) {
          return strategy.AgreeToStop(wants_to_stop);
        });
      });

  module.def("local_rank", [] {
    return ValueOrRaise(internal::Launch::Find({.workers = 1})).local.index;
  });
}

// For a method of Feed that cannot fail.
template <typename Get>
auto Query(PythonFeed& self, Get get) {
  return self.Run([get](Feed& feed) {
    return absl::StatusOr<decltype(get(feed))>(get(feed));
  });
}

void BindFeed(nb::module_& module) {
  nb::class_<PythonFeed>(module, "Feed")
      .def(nb::init<const PythonStrategy&, const Dataset&, const PipelineFile&,
                    bool, bool, const std::optional<Position>&>(),
           "strategy"_a, "data"_a, "settings"_a, "whole_elements"_a,
           "prefetch_next_epoch"_a, "start"_a.none())
      .def("next", &PythonFeed::Next, "timeout"_a.none())
      .def("close", &PythonFeed::Close)
      .def("plan", &PythonFeed::plan)
      .def("leave_loop",
           [](PythonFeed& self) {
             self.Run([](Feed& feed) {
               feed.LeaveLoop();
               return absl::OkStatus();
             });
           })
      .def("reset",
           [](PythonFeed& self, int64_t epoch) {
             self.Run([epoch](Feed& feed) { return feed.Reset(epoch); });
           })
      .def("skip",
           [](PythonFeed& self, int64_t steps) {
             self.Run([steps](Feed& feed) { return feed.Skip(steps); });
           })
      .def("seek",
           [](PythonFeed& self, const Position& position) {
             self.Run([position](Feed& feed) { return feed.Seek(position); });
           })
      .def("position",
           [](PythonFeed& self) {
             return Query(self, [](Feed& feed) { return feed.position(); });
           })
      .def("take_profile",
           [](PythonFeed& self) {
             return Query(self, [](Feed& feed) { return feed.TakeProfile(); });
           })
      .def("skipped", [](PythonFeed& self) {
        const Skipped skipped =
            Query(self, [](Feed& feed) { return feed.skipped(); });
        std::vector<nb::str> errors;
        for (const absl::Status& error : skipped.errors)
          errors.push_back(ToText(std::string(error.message())));
        return std::tuple(skipped.count, errors, skipped.tokens,
                          skipped.documents);
      });
}

}  // namespace

void BindFeeds(nb::module_& module) {
  BindPosition(module);
  BindStrategy(module);
  BindFeed(module);
}

}  // namespace mirrorfeed::python
