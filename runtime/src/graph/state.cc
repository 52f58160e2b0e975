#include "runtime/interface/graph/state.h"

#include <algorithm>
#include <iterator>

#include "base/interface/errors.h"

namespace mirrorfeed::internal {

void State::Write(int64_t value) {
  bytes_.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

void State::Write(std::string_view bytes) {
  Write(std::ssize(bytes));
  bytes_.append(bytes);
}

void State::Write(const State& nested) {
  Write(nested.bytes());
  MarkIncomplete(nested.complete());
  for (const auto& [callable, user] : nested.callables_)
    RegisterCallable(callable, user.cursor, user.label);
}

void State::RegisterCallable(const void* callable, const void* cursor,
                             const std::string& label) {
  if (callables_.try_emplace(callable, User{cursor, label})
          .first->second.cursor == cursor)
    return;
  MarkIncomplete(FailedPrecondition(
      label,
      ": one stateful callable runs in several branches or inner pipelines at "
      "once; give each its own, or put it after they join"));
}

int64_t StateReader::ReadInt() {
  int64_t value = 0;
  Take(sizeof(value)).copy(reinterpret_cast<char*>(&value), sizeof(value));
  return value;
}

int64_t StateReader::ReadCount() {
  const int64_t count = ReadInt();
  return std::clamp<int64_t>(count, 0, std::ssize(rest_));
}

std::string_view StateReader::ReadBytes() { return Take(ReadInt()); }

std::string_view StateReader::Take(size_t count) {
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(taken.size());
  return taken;
}

}  // namespace mirrorfeed::internal
