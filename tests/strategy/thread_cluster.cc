#include "tests/strategy/thread_cluster.h"

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "gtest/gtest.h"

namespace mirrorfeed::test {
namespace {

using internal::Message;
using internal::RequestOr;

// What the workers' copies of one communicator share.
struct Line {
  struct Meeting {
    std::string kind;
    std::map<int, std::string> bytes;
    std::shared_ptr<Line> copy;
  };

  explicit Line(int size) : messages(size) {}

  std::mutex mutex;
  std::map<int64_t, Meeting> meetings;
  std::vector<std::deque<Message>> messages;
};

class PolledRequest final : public internal::Request {
 public:
  using Poll = std::function<std::optional<std::string>()>;

  explicit PolledRequest(Poll poll) : poll_(std::move(poll)) {}

  absl::StatusOr<bool> Test() override {
    if (std::optional<std::string> result = is_done_ ? std::nullopt : poll_()) {
      bytes_ = *std::move(result);
      is_done_ = true;
    }
    return is_done_;
  }

  std::string& bytes() override { return bytes_; }

 private:
  Poll poll_;
  std::string bytes_;
  bool is_done_ = false;
};

class ThreadCommunicator final : public internal::Communicator {
 public:
  ThreadCommunicator(std::shared_ptr<Line> line, int rank)
      : line_(std::move(line)), rank_(rank) {}

  int rank() const override { return rank_; }
  int size() const override { return static_cast<int>(line_->messages.size()); }

  RequestOr StartAllGather(std::string_view own) override {
    return Start("gather", std::string(own), [](const Parts& parts) {
      std::string all;
      for (const auto& [rank, bytes] : parts) all += bytes;
      return all;
    });
  }

  RequestOr StartAllReduce(std::string values, DType dtype,
                           internal::ReduceOp op) override {
    return Start(internal::Concat("reduce ", dtype, static_cast<int>(op)),
                 std::move(values), [=](const Parts& parts) {
                   std::string result = parts.at(0);
                   auto* const out =
                       reinterpret_cast<std::byte*>(result.data());
                   for (int rank = 1; rank < std::ssize(parts); ++rank) {
                     internal::RunCombine(
                         {.dtype = dtype,
                          .op = op,
                          .count = std::ssize(result) / DTypeSize(dtype),
                          .in_count = 2,
                          .out_count = 1,
                          .in = {out, reinterpret_cast<const std::byte*>(
                                          parts.at(rank).data())},
                          .out = {out}});
                   }
                   return result;
                 });
  }

  RequestOr StartBroadcast(std::string bytes, int root) override {
    return Start(internal::Concat("broadcast ", root), std::move(bytes),
                 [root](const Parts& parts) { return parts.at(root); });
  }

  RequestOr StartDuplicate(std::unique_ptr<Communicator>& copy) override {
    {
      const std::lock_guard lock(line_->mutex);
      std::shared_ptr<Line>& line = line_->meetings[started_].copy;
      if (line == nullptr) line = std::make_shared<Line>(size());
      copy = std::make_unique<ThreadCommunicator>(line, rank_);
    }
    return Start("duplicate", "", [](const Parts& /*parts*/) { return ""; });
  }

  absl::Status ReturnErrors() override { return absl::OkStatus(); }

  RequestOr StartSend(int to, std::string text) override {
    const std::lock_guard lock(line_->mutex);
    line_->messages.at(to).push_back({rank_, std::move(text)});
    return std::make_unique<PolledRequest>([] { return ""; });
  }

  absl::StatusOr<std::optional<Message>> Receive() override {
    const std::lock_guard lock(line_->mutex);
    std::deque<Message>& messages = line_->messages[rank_];
    if (messages.empty()) return std::nullopt;
    Message message = std::move(messages.front());
    messages.pop_front();
    return message;
  }

 private:
  using Parts = std::map<int, std::string>;

  RequestOr Start(std::string kind, std::string own,
                  std::function<std::string(const Parts&)> finish) {
    const std::lock_guard lock(line_->mutex);
    Line::Meeting& meeting = line_->meetings[started_++];
    kind += internal::Concat(" of ", own.size());
    if (meeting.bytes.empty()) meeting.kind = kind;
    EXPECT_EQ(meeting.kind, kind) << "collectives do not match";
    meeting.bytes[rank_] = std::move(own);
    return std::make_unique<PolledRequest>(
        [line = line_, &meeting,
         finish = std::move(finish)]() -> std::optional<std::string> {
          const std::lock_guard held(line->mutex);
          if (meeting.bytes.size() < line->messages.size()) return std::nullopt;
          return finish(meeting.bytes);
        });
  }

  std::shared_ptr<Line> line_;
  int rank_;
  int64_t started_ = 0;
};

}  // namespace

absl::StatusOr<internal::Launch> ThreadWorld::Join() const {
  internal::Launch joined = {.worker = launch_.worker};
  const auto request = launch_.world->StartDuplicate(joined.world).value();
  while (!request->Test().value()) std::this_thread::yield();
  return joined;
}

void RunWorkers(int count, const std::function<void(internal::Launch)>& work) {
  const auto world = std::make_shared<Line>(count);
  std::vector<std::jthread> threads(count);
  for (int index = 0; index < count; ++index) {
    threads[index] = std::jthread([&, index] {
      EXPECT_EQ(
          internal::CatchExceptions([&] {
            work({.worker = {count, index},
                  .world = count > 1 ? std::make_unique<ThreadCommunicator>(
                                           world, index)
                                     : nullptr});
            return absl::OkStatus();
          }),
          absl::OkStatus());
    });
  }
}

}  // namespace mirrorfeed::test
