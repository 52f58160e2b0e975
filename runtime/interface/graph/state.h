// How cursors write their positions down, and read them back.

#ifndef MIRRORFEED_RUNTIME_GRAPH_STATE_H_
#define MIRRORFEED_RUNTIME_GRAPH_STATE_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "base/interface/arithmetic.h"

namespace mirrorfeed::internal {

// The format that this release writes. docs/state-format.md describes each.
inline constexpr int kStateFormat = 2;

// No count that cursors keep comes near this, so adding to one cannot overflow.
inline constexpr int64_t kMaxSavedCount = kUnbounded - (int64_t{1} << 40);

class State {
 public:
  State() = default;
  State(std::string_view bytes, int format) : bytes_(bytes), format_(format) {}

  void Write(int64_t value);
  void Write(std::string_view bytes);
  void Write(const State& nested);
  // The same without its length, as if its cursor had written here.
  void Append(const State& other);

  // Says why this state cannot be gone back to, such as a user's generator that
  // does not save its own. That is no error until somebody tries.
  void MarkIncomplete(const absl::Status& reason) { complete_.Update(reason); }
  const absl::Status& complete() const { return complete_; }

  // Records that `cursor` has saved the state of `callable`. If another has
  // too, each would wind it to its own place, so the state is incomplete.
  void RegisterCallable(const void* callable, const void* cursor,
                        const std::string& label);

  std::string_view bytes() const { return bytes_; }
  int format() const { return format_; }

 private:
  std::string bytes_;
  int format_ = kStateFormat;
  absl::Status complete_;
  struct User {
    const void* cursor;
    std::string label;
  };
  std::map<const void*, User> callables_;
};

// Reads what was written, in the same order. Data that is short or out of range
// sets status(), and all reads from then on give their least value. So a value
// is always safe to use, and whoever made the reader calls Finish.
class StateReader {
 public:
  explicit StateReader(std::string_view bytes, int format = kStateFormat)
      : rest_(bytes), format_(format) {}
  explicit StateReader(const State& state)
      : StateReader(state.bytes(), state.format()) {}

  int format() const { return format_; }
  bool at_end() const { return rest_.empty(); }
  const absl::Status& status() const { return status_; }
  // status(), or an error if bytes are left.
  absl::Status Finish();

  // Any number, such as a seed.
  int64_t ReadInt();
  // One from `min` to `max`.
  int64_t ReadInRange(int64_t min, int64_t max);
  int64_t ReadCount(int64_t max = kMaxSavedCount) {
    return ReadInRange(0, max);
  }
  bool ReadBool() { return ReadCount(1) != 0; }
  // The length of a list that follows, whose items each take some bytes.
  int64_t ReadListSize();
  std::string_view ReadBytes();

  // For data that is impossible in another way. Returns status().
  absl::Status Fail(std::string_view cause);

 private:
  std::string_view Take(int64_t count);

  std::string_view rest_;
  int format_;
  absl::Status status_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_GRAPH_STATE_H_
