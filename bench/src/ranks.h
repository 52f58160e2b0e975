// The processes that measure together, and the devices of each. Without MPI,
// this process is the only one.

#ifndef MIRRORFEED_BENCH_RANKS_H_
#define MIRRORFEED_BENCH_RANKS_H_

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "bench/interface/hardware.h"
#include "mirrorfeed/strategy.h"

namespace mirrorfeed::bench {

// The first few devices of each of the first few ranks.
struct Group {
  int64_t devices() const { return ranks * devices_per_rank; }

  int64_t ranks = 1;
  int64_t devices_per_rank = 1;
};

class Ranks {
 public:
  // `devices` are as in StrategyOptions.
  Ranks(const Hardware& hardware, const std::vector<std::string>& devices);

  int64_t count() const { return messenger_.workers(); }
  int64_t index() const { return messenger_.worker_index(); }
  // As the launcher tells, whether or not they can reach one another.
  int64_t launched() const { return launched_; }

  bool has_gpus() const { return devices_[0] != "host"; }
  // Whether some ranks have the same GPU.
  bool share_gpus() const { return share_gpus_; }
  // The different GPUs that a group has.
  int64_t GpusOf(const Group& group) const;
  // The first of the ranks on this host.
  int64_t first_on_host() const { return first_on_host_; }
  // The place of this rank among those on its host, and the most that any has.
  int64_t index_on_host() const { return index_on_host_; }
  int64_t max_on_a_host() const { return max_on_a_host_; }

  // Those of 1, 2, 4 and so on up to all devices, of which a rank uses at most
  // so many.
  std::vector<Group> Groups(int64_t max_per_rank = INT64_MAX) const;
  // This rank's part of a group, which is empty if it sits out.
  std::vector<std::string> DevicesIn(const Group& group) const;

  // All ranks call these together. They return each one's value.
  std::vector<std::string> Gather(std::string_view own) const;
  template <typename T>
    requires std::is_arithmetic_v<T> || std::is_aggregate_v<T>
  std::vector<T> GatherValues(const T& own) const {
    static_assert(std::is_trivially_copyable_v<T>);
    const Tensor bytes = GatherBytes(&own, sizeof(T));
    std::vector<T> all(count());
    std::memcpy(all.data(), bytes.bytes(), bytes.byte_size());
    return all;
  }
  void Barrier() const { GatherValues(0); }
  bool All(bool own) const;

  // Makes those calls throw, now and from now on. Any thread may call it.
  void Cancel() const;

 private:
  Tensor GatherBytes(const void* own, int64_t size) const;

  MirroredStrategy messenger_;
  int64_t launched_ = 1;
  std::vector<std::string> devices_;
  // By rank and then device: what tells a GPU from all others.
  std::vector<std::vector<std::string>> cards_;
  bool share_gpus_ = false;
  int64_t first_on_host_ = 0;
  int64_t index_on_host_ = 0;
  int64_t max_on_a_host_ = 1;
};

// 1, 2, 4 and so on, and `most` itself.
std::vector<int64_t> PowersOfTwoUpTo(int64_t most);

}  // namespace mirrorfeed::bench

#endif  // MIRRORFEED_BENCH_RANKS_H_
