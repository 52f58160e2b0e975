// What the C++ blocks of the manual may use without declaring it.

#ifndef MIRRORFEED_TESTS_CLI_MANUAL_CONTEXT_H_
#define MIRRORFEED_TESTS_CLI_MANUAL_CONTEXT_H_

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include "mirrorfeed/mirrorfeed.h"

namespace mf = mirrorfeed;

// Each page is a method of a class that derives from this.
struct ManualContext {
  static void Train(const mf::Step& /*step*/) {}

  static void SumGradients(const mf::Replica& replica,
                           const mf::MutableTensorView& /*weights*/,
                           const mf::MutableTensorView& gradient) {
    std::ranges::fill(gradient.values<float>(), replica.rows());
  }

  mf::Dataset data = mf::Range(100).Batch(10);
  mf::FeedOptions options;
  mf::MirroredStrategy strategy =
      mf::MirroredStrategy::Create({.replicas = 2, .devices = {"host"}})
          .value();
  mf::Feed feed = strategy.Distribute(data).value();
  mf::Tensor initial = mf::Tensor::Iota(mf::DType::kFloat32, {4}).value();
  double rate = 0.1;
  int64_t epochs = 2;
  volatile std::sig_atomic_t got_sigterm = 0;
  struct {
    std::string input;
  } checkpoint;
};

// Whether the page's code succeeds.
template <typename Page>
bool RunPage(std::string_view name) {
  const absl::Status status = Page().Run();
  if (!status.ok()) std::cerr << name << ": " << status << '\n';
  return status.ok();
}

#endif  // MIRRORFEED_TESTS_CLI_MANUAL_CONTEXT_H_
