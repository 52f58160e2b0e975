// Makes the contenders of `mirrorfeed bench`, each warmed up and checked, and
// keeps those that several rows are compared with.

#ifndef MIRRORFEED_BENCH_LINEUP_H_
#define MIRRORFEED_BENCH_LINEUP_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "bench/interface/hardware.h"
#include "bench/interface/result.h"
#include "bench/src/options.h"
#include "bench/src/ranks.h"
#include "bench/src/rounds.h"
#include "bench/src/workload.h"

namespace mirrorfeed::bench {

// All ranks make every call together.
class Lineup {
 public:
  // All three outlive it.
  Lineup(const Hardware& hardware, const Ranks& ranks, const Method& method)
      : hardware_(hardware), ranks_(ranks), method_(method) {}

  // A workload's defaults, at the method's scale.
  Options OptionsFor(const std::string& workload) const;

  // These count rows. A feed also fills in what `row` says of it.
  Contender Feed(Options options, const Workload& workload, const Group& group,
                 Row& row) const;
  Contender HandLoop(const Options& options, const Workload& workload,
                     const Group& group);
  Contender KernelAlone(const Options& options, const Group& group) const;

  // These count bytes.
  Contender HostMemory(const Group& group);
  Contender PinnedCopy(const Group& group);
  Contender DeviceCopy(const Group& group);
  // To these of this rank's GPUs, while each other rank has those that it says.
  Contender PinnedCopyTo(const std::vector<std::string>& devices) const;

  // Lets go of the hand loops, and with them their source.
  void ForgetHandLoops() { hand_loops_.clear(); }

 private:
  // This rank sits out if `options` has no devices.
  Contender Enter(std::string name, const Options& options,
                  const Workload& workload, double factor,
                  Row* row = nullptr) const;
  Contender Copy(const std::string& path,
                 const std::vector<std::string>& devices, int64_t gpus) const;

  const Hardware& hardware_;
  const Ranks& ranks_;
  const Method& method_;
  std::map<std::string, Contender> hand_loops_;
  std::map<std::string, Contender> copies_;
};

}  // namespace mirrorfeed::bench

#endif  // MIRRORFEED_BENCH_LINEUP_H_
