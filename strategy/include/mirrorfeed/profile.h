// Where a feed's time has gone, and what limits it. These are plain values,
// which Feed::TakeProfile gives. docs/guides/profiling.md says how to read
// them.

#ifndef MIRRORFEED_PROFILE_H_
#define MIRRORFEED_PROFILE_H_

#include <cstdint>
#include <ostream>
#include <string>
#include <vector>

namespace mirrorfeed {

struct Profile {
  // A stage, or work that is no one stage's, such as reading files.
  struct Work {
    std::string name;
    // Of all threads together, without that of its inputs.
    double seconds = 0;
    // What it has handed on. Bytes are 0 where a stage's elements have strings
    // or shapes that only the data tells.
    int64_t rows = 0;
    int64_t bytes = 0;
  };

  // The copies to one device, and the kernels that follow them.
  struct Link {
    std::string device;
    double seconds = 0;
    int64_t bytes = 0;
  };

  struct Bottleneck {
    enum class Kind : uint8_t {
      kTrainer,
      kStorage,
      kStage,
      kLink,
      kOtherWorkers,
    };
    Kind kind = Kind::kTrainer;
    // For people. That of a stage is its name among `work`.
    std::string name;
    std::string advice;
  };

  struct Span {
    std::string name;
    int64_t thread = 0;
    // From the feed's start.
    double start_seconds = 0;
    double seconds = 0;
  };

  double seconds = 0;
  int64_t steps = 0;
  // The part of `seconds` for which Feed::Next has waited.
  double wait_seconds = 0;
  // CPU time that the feed's own threads spent on tasks that any worker could
  // have run. Counting it has a cost, so it is 0 in a feed's first profile.
  double shared_seconds = 0;

  // What the feed has asked of files, and how much of that this worker's rows
  // needed. Rows that are mapped and in the page cache count in neither.
  int64_t bytes_read = 0;
  int64_t bytes_used = 0;

  // The stages in the order of the plan, and then the rest.
  std::vector<Work> work;
  std::vector<Link> links;

  // The buffers that were ready when the trainer took one, on average.
  double ready_slots = 0;
  // What the tuning has come to: the buffers in the ring, and the threads that
  // work while the feed is ahead of the trainer.
  int64_t slots = 0;
  int64_t threads = 0;

  Bottleneck bottleneck;

  // With FeedOptions::trace: the first 2^20 spans to end.
  std::vector<Span> timeline;
};

// A table for people.
std::ostream& operator<<(std::ostream& out, const Profile& profile);

}  // namespace mirrorfeed

#endif  // MIRRORFEED_PROFILE_H_
