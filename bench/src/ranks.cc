#include "bench/src/ranks.h"

#include <algorithm>
#include <set>

#include "base/interface/errors.h"
#include "devices/interface/machine.h"

namespace mirrorfeed::bench {
namespace {

MirroredStrategy MessengerOn(const Hardware& hardware) {
  MirroredStrategy all = hardware.Strategy({.devices = {"host"}, .threads = 1});
  if (all.in_cluster()) return all;
  return hardware.Strategy({.devices = {"host"}, .threads = 1, .workers = 1});
}

}  // namespace

Ranks::Ranks(const Hardware& hardware, const std::vector<std::string>& devices)
    : messenger_(MessengerOn(hardware)) {
  const MirroredStrategy own =
      hardware.Strategy({.devices = devices, .threads = 1});
  launched_ = own.workers();
  const std::string host = internal::HostName();
  cards_.resize(count());
  for (int replica = 0; replica < own.replicas(); ++replica) {
    const std::string& name = devices_.emplace_back(own.device(replica).name);
    const std::vector<std::string> cards = Gather(
        internal::Concat(host, " ", hardware.Devices({name})[0]->bus_id()));
    for (int64_t rank = 0; rank < count(); ++rank)
      cards_[rank].push_back(cards[rank]);
  }
  const Group all = Groups().back();
  share_gpus_ = has_gpus() && GpusOf(all) < all.devices();

  const std::vector<std::string> hosts = Gather(host);
  first_on_host_ = std::ranges::find(hosts, host) - hosts.begin();
  index_on_host_ = std::count(hosts.begin(), hosts.begin() + index(), host);
  max_on_a_host_ = std::ranges::max(GatherValues(index_on_host_)) + 1;
}

int64_t Ranks::GpusOf(const Group& group) const {
  std::set<std::string> cards;
  for (int64_t rank = 0; rank < group.ranks && has_gpus(); ++rank)
    cards.insert(cards_[rank].begin(),
                 cards_[rank].begin() + group.devices_per_rank);
  return std::ssize(cards);
}

std::vector<Group> Ranks::Groups(int64_t max_per_rank) const {
  const int64_t per_rank = std::min(std::ssize(devices_), max_per_rank);
  std::vector<Group> groups;
  for (const int64_t devices : PowersOfTwoUpTo(per_rank))
    groups.push_back({1, devices});
  for (const int64_t ranks : PowersOfTwoUpTo(count())) {
    if (ranks > 1) groups.push_back({ranks, per_rank});
  }
  return groups;
}

std::vector<std::string> Ranks::DevicesIn(const Group& group) const {
  if (index() >= group.ranks) return {};
  return {devices_.begin(), devices_.begin() + group.devices_per_rank};
}

std::vector<std::string> Ranks::Gather(std::string_view own) const {
  const std::vector<int64_t> sizes = GatherValues(std::ssize(own));
  const Tensor bytes = GatherBytes(own.data(), std::ssize(own));
  const char* next = reinterpret_cast<const char*>(bytes.bytes());
  std::vector<std::string> all;
  for (const int64_t size : sizes) {
    all.emplace_back(next, size);
    next += size;
  }
  return all;
}

bool Ranks::All(bool own) const {
  return std::ranges::min(GatherValues(own ? 1 : 0)) == 1;
}

void Ranks::Cancel() const {
  messenger_.Abort(absl::CancelledError("interrupted"));
}

Tensor Ranks::GatherBytes(const void* own, int64_t size) const {
  const TensorView part(DType::kUInt8, {size},
                        static_cast<const std::byte*>(own));
  return messenger_.Read(messenger_.AllGather({part}).value()).value();
}

std::vector<int64_t> PowersOfTwoUpTo(int64_t most) {
  std::vector<int64_t> counts;
  for (int64_t count = 1; count < most; count *= 2) counts.push_back(count);
  counts.push_back(most);
  return counts;
}

}  // namespace mirrorfeed::bench
