// How cursors write their positions down, and read them back.

#ifndef MIRRORFEED_RUNTIME_GRAPH_STATE_H_
#define MIRRORFEED_RUNTIME_GRAPH_STATE_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace mirrorfeed::internal {

class State {
 public:
  State() = default;
  explicit State(std::string_view bytes) : bytes_(bytes) {}

  void Write(int64_t value);
  void Write(std::string_view bytes);
  void Write(const State& nested);

  // Says why this state cannot be gone back to, such as a user's generator that
  // does not save its own. That is no error until somebody tries.
  void MarkIncomplete(const absl::Status& reason) { complete_.Update(reason); }
  const absl::Status& complete() const { return complete_; }

  // Records that `cursor` has saved the state of `callable`. If another has
  // too, each would wind it to its own place, so the state is incomplete.
  void RegisterCallable(const void* callable, const void* cursor,
                        const std::string& label);

  std::string_view bytes() const { return bytes_; }

 private:
  std::string bytes_;
  absl::Status complete_;
  struct User {
    const void* cursor;
    std::string label;
  };
  std::map<const void*, User> callables_;
};

// Reads what was written, in the same order. Past the end it gives zeros.
class StateReader {
 public:
  explicit StateReader(std::string_view bytes) : rest_(bytes) {}

  int64_t ReadInt();
  // Of things that follow, so never more than there are bytes.
  int64_t ReadCount();
  std::string_view ReadBytes();
  StateReader ReadNested() { return StateReader(ReadBytes()); }

 private:
  std::string_view Take(size_t count);

  std::string_view rest_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_GRAPH_STATE_H_
