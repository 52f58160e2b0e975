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
  Write(std::ssize(nested.bytes()));
  Append(nested);
}

void State::Append(const State& other) {
  bytes_.append(other.bytes());
  MarkIncomplete(other.complete());
  for (const auto& [callable, user] : other.callables_)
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

int64_t StateReader::ReadInRange(int64_t min, int64_t max) {
  const int64_t value = ReadInt();
  if (value < min || value > max)
    Fail(Concat("it has ", value, " where only ", min, " to ", max,
                " is possible"))
        .IgnoreError();
  return status_.ok() ? value : min;
}

int64_t StateReader::ReadListSize() {
  return ReadCount(std::ssize(rest_) / int64_t{sizeof(int64_t)});
}

std::string_view StateReader::ReadBytes() { return Take(ReadCount()); }

absl::Status StateReader::Finish() {
  return at_end()
             ? status_
             : Fail(Concat(rest_.size(), " bytes of it mean nothing here"));
}

absl::Status StateReader::Fail(std::string_view cause) {
  rest_ = {};
  status_.Update(DataLoss("the state is corrupt: ", cause));
  return status_;
}

std::string_view StateReader::Take(int64_t count) {
  if (count > std::ssize(rest_)) Fail("it ends too soon").IgnoreError();
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(taken.size());
  return taken;
}

}  // namespace mirrorfeed::internal
