// Takes steps as a real trainer does: by work on the replicas' streams, which
// nobody waits for until the end. So whatever a test checks with it, it also
// checks that no buffer is read too early or reused too early.

#ifndef MIRRORFEED_TESTS_STRATEGY_TRAINER_H_
#define MIRRORFEED_TESTS_STRATEGY_TRAINER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/buffer.h"
#include "mirrorfeed/strategy.h"
#include "strategy/src/strategy_state.h"

namespace mirrorfeed::test {

using Ids = std::vector<int64_t>;

// What one replica got of one field.
struct SeenShare {
  int64_t rows = 0;
  int64_t global_rows = 0;
  DType dtype = DType::kBool;
  Shape shape;
  std::string bytes;

  // Of an int64 field, with any padding.
  Ids values() const;
};

struct SeenStep {
  int64_t epoch = 0;
  int64_t index = 0;
  std::vector<SeenShare> shares;
};

using SeenSteps = std::vector<SeenStep>;

// Of an int64 field: by step and replica, with any padding.
std::vector<std::vector<Ids>> SharesOf(const SeenSteps& steps);
// Without padding: each global batch, and all of them in a row.
std::vector<Ids> BatchesOf(const SeenSteps& steps);
Ids ValuesOf(const SeenSteps& steps);
// Of any field: all bytes in a row, with any padding.
std::string BytesOf(const SeenSteps& steps);

class Trainer {
 public:
  // Allocates all that it needs, which is `capacity` bytes on each device.
  explicit Trainer(std::shared_ptr<internal::StrategyState> state,
                   int64_t capacity = int64_t{1} << 20);
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;
  ~Trainer();

  const MirroredStrategy& strategy() const { return strategy_; }

  // Queues a copy of the field on each replica's stream.
  absl::Status Take(const Step& step, const std::string& field = "id");
  // That for the rest of an epoch.
  absl::Status TakeEpoch(Feed& feed, const std::string& field = "id");

  // Waits, and returns what has been taken since the last call.
  absl::StatusOr<SeenSteps> Finish();

  // TakeEpoch and Finish.
  absl::StatusOr<SeenSteps> Epoch(Feed& feed, const std::string& field = "id");
  // That for the first epoch of a new feed.
  absl::StatusOr<SeenSteps> Epoch(const Dataset& data,
                                  const FeedOptions& options,
                                  const std::string& field = "id");

 private:
  struct Log {
    internal::Buffer memory;
    int64_t used = 0;
  };

  const std::shared_ptr<internal::StrategyState> state_;
  const MirroredStrategy strategy_;
  // By device group. The shares lie there in the order of `steps_`.
  std::vector<Log> logs_;
  SeenSteps steps_;
};

}  // namespace mirrorfeed::test

#endif  // MIRRORFEED_TESTS_STRATEGY_TRAINER_H_
