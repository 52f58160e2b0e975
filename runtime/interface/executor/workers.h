#ifndef MIRRORFEED_RUNTIME_EXECUTOR_WORKERS_H_
#define MIRRORFEED_RUNTIME_EXECUTOR_WORKERS_H_

#include <functional>
#include <memory>

namespace mirrorfeed::internal {

// The only door to oneTBB's threads. Under ThreadSanitizer plain threads stand
// behind it, because an uninstrumented oneTBB gives false reports.
class Workers {
 public:
  Workers(int wanted, std::function<void()> work);
  ~Workers();

  // Fewer than wanted if the host program has limited oneTBB.
  int count() const { return count_; }

  // Has a worker call `work`: perhaps late, and perhaps until after this object
  // is gone. Thread-safe. count() must not be 0.
  void Call();

 private:
  struct Pool;
  std::unique_ptr<Pool> pool_;
  int count_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_EXECUTOR_WORKERS_H_
