#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/interface/checksum.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "strategy/src/collectives/transport.h"

namespace mirrorfeed::internal {
namespace {

constexpr std::string_view kCollective = "a collective";

class HostTransport final : public Transport {
 public:
  HostTransport(const Rank& rank, std::unique_ptr<Channel> channel)
      : rank_(rank), channel_(std::move(channel)) {}

  absl::Status Run(std::span<const Exchange> exchanges) override {
    MF_RETURN_IF_ERROR(rank_.stream->Synchronize());
    MF_RETURN_IF_ERROR(CheckAlike(exchanges));
    // Small tensors of one kind travel together, and large ones in pieces.
    constexpr size_t kMaxBytes = size_t{4} << 20;
    std::vector<std::span<char>> pieces;
    size_t room = kMaxBytes;
    for (size_t i = 0; i < exchanges.size(); ++i) {
      const Exchange& exchange = exchanges[i];
      const bool ends_kind = i + 1 == exchanges.size() ||
                             exchanges[i + 1].dtype != exchange.dtype ||
                             exchanges[i + 1].root != exchange.root;
      std::span<char> rest(reinterpret_cast<char*>(exchange.data[0]),
                           exchange.count * DTypeSize(exchange.dtype));
      while (!rest.empty()) {
        const size_t taken =
            pieces.emplace_back(rest.first(std::min(room, rest.size()))).size();
        rest = rest.subspan(taken);
        room -= taken;
        if (room > 0 && !ends_kind) continue;
        MF_RETURN_IF_ERROR(RunTogether(exchange, std::exchange(pieces, {})));
        room = kMaxBytes;
      }
    }
    return absl::OkStatus();
  }

 private:
  // MPI would mix up calls that differ, or hang on them.
  absl::Status CheckAlike(std::span<const Exchange> exchanges) {
    constexpr std::array kReduceOps = {"sum", "min", "max"};
    std::string call;
    for (const Exchange& exchange : exchanges) {
      call += Concat(
          call.empty() ? "" : ", ",
          exchange.root
              ? Concat("a broadcast from worker ", *exchange.root)
              : Concat("a ", kReduceOps[static_cast<size_t>(exchange.op)]),
          " of ",
          exchange.count * DTypeSize(exchange.dtype) /
              DTypeSize(exchange.given_as),
          " ", exchange.given_as,
          exchange.divisor != 1 ? Concat(" divided by ", exchange.divisor)
                                : "");
    }
    const std::string own = ChecksumText(Checksum(call));
    MF_ASSIGN_OR_RETURN(
        const std::string all,
        channel_->Finish(channel_->Begin().StartAllGather(own), kCollective));
    if (std::equal(all.begin() + std::ssize(own), all.end(), all.begin()))
      return absl::OkStatus();
    Fingerprint fingerprint;
    fingerprint.Add("the collective", std::move(call));
    return channel_->Compare(fingerprint, kCollective);
  }

  // Through a copy, which MPI can keep if it never finishes.
  absl::Status RunTogether(const Exchange& kind,
                           const std::vector<std::span<char>>& pieces) {
    buffer_.clear();
    for (const std::span<char> piece : pieces)
      buffer_.append(piece.data(), piece.size());
    Communicator& workers = channel_->Begin();
    MF_ASSIGN_OR_RETURN(
        buffer_,
        channel_->Finish(
            kind.root ? workers.StartBroadcast(std::move(buffer_), *kind.root)
                      : workers.StartAllReduce(std::move(buffer_), kind.dtype,
                                               kind.op),
            kCollective));
    size_t next = 0;
    for (const std::span<char> piece : pieces)
      next += buffer_.copy(piece.data(), piece.size(), next);
    return absl::OkStatus();
  }

  Rank rank_;
  std::unique_ptr<Channel> channel_;
  std::string buffer_;
};

}  // namespace

std::unique_ptr<Transport> MakeHostTransport(const Rank& rank,
                                             std::unique_ptr<Channel> channel) {
  return std::make_unique<HostTransport>(rank, std::move(channel));
}

}  // namespace mirrorfeed::internal
