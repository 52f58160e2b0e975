// Where a feed is, as a value that can be saved, and gone back to in any
// process. Its copies share their content, and any thread may use one.

#ifndef MIRRORFEED_POSITION_H_
#define MIRRORFEED_POSITION_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace mirrorfeed {
namespace internal {
struct FeedPosition;
}  // namespace internal

// A place between two steps, for FeedOptions::start and Feed::Seek. It is
// small, and holds no data and no buffer. Immutable. docs/state-format.md has
// the format of its bytes, which every later release reads.
class Position {
 public:
  // Bytes that are cut, corrupt or of a later release are refused.
  static absl::StatusOr<Position> FromBytes(std::string_view bytes);
  static absl::StatusOr<Position> Load(const std::filesystem::path& path);

  // These fail, and name the stage, if a user's stateful code has no state
  // hooks.
  absl::StatusOr<std::string> ToBytes() const;
  // Writes the file whole or not at all.
  absl::Status Save(const std::filesystem::path& path) const;

  // Those of the step that follows it, unless the epoch ends there.
  int64_t epoch() const;
  int64_t step() const;

  // If the pipeline's source is a Blend: how many elements that has given of
  // each input, since the run began and on all workers. Any that a later
  // shuffle or Pack still holds count too. It is empty from a feed's start,
  // Reset or Skip until its next step.
  std::vector<int64_t> taken() const;

  // What `mirrorfeed inspect` says of it.
  struct Info {
    // Whose rows it is of; -1 if it serves any number of workers.
    int64_t worker = -1;
    std::vector<int64_t> taken;
    // What a feed must have to go on from it, such as {"stage 2", "Batch(8)"}.
    std::vector<std::pair<std::string, std::string>> facts;
  };
  // One for each worker that has rows of its own, or else one.
  std::vector<Info> Inspect() const;
  // Whether the file starts as a saved position does.
  static bool IsSavedIn(const std::filesystem::path& path);

  using Parts = std::vector<internal::FeedPosition>;
  explicit Position(std::shared_ptr<const Parts> parts)
      : parts_(std::move(parts)) {}
  // One, or one for each worker.
  const Parts& parts() const { return *parts_; }

 private:
  std::shared_ptr<const Parts> parts_;
};

}  // namespace mirrorfeed

#endif  // MIRRORFEED_POSITION_H_
