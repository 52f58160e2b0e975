// Learns the matrix that takes each state of a two-level quantum system to the
// next, from complex128 trajectories. Under mpirun the workers share the work.
//
//   trajectories [REPLICAS]

#include <cmath>
#include <complex>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <random>
#include <utility>
#include <vector>

#include "examples/for_each.h"
#include "mirrorfeed/mirrorfeed.h"

#ifdef __CUDACC__
#include <cuda/std/complex>
using Complex = cuda::std::complex<double>;
#else
using Complex = std::complex<double>;
#endif

namespace mf = mirrorfeed;

namespace {

constexpr int64_t kTrajectories = 10'000;
constexpr int64_t kStates = 10;

// A unitary matrix, row by row.
std::vector<Complex> Truth() {
  return {{0.6, 0.48}, {0, -0.64}, {0, -0.64}, {0.6, -0.48}};
}

mf::Tensor Simulate() {
  const std::vector<Complex> matrix = Truth();
  std::mt19937 bits(1);
  std::normal_distribution<double> normal;
  std::vector<Complex> states;
  for (int64_t trajectory = 0; trajectory < kTrajectories; ++trajectory) {
    Complex up = {normal(bits), normal(bits)};
    Complex down = {normal(bits), normal(bits)};
    for (int64_t time = 0; time < kStates; ++time) {
      states.insert(states.end(), {up, down});
      const Complex next_up = matrix[0] * up + matrix[1] * down;
      down = matrix[2] * up + matrix[3] * down;
      up = next_up;
    }
  }
  return mf::Tensor::Own(std::move(states), {kTrajectories, kStates, 2});
}

// For one entry of the matrix, over pairs of a state and the next.
struct SumGradient {
  ANY_DEVICE void operator()(int64_t entry) const {
    const Complex* const row = matrix + entry / 2 * 2;
    Complex sum = 0;
    for (const Complex* now = pairs; now != pairs + 4 * count; now += 4) {
      const Complex error =
          row[0] * now[0] + row[1] * now[1] - now[2 + entry / 2];
      sum += error * conj(now[entry % 2]);
    }
    sums[entry] = sum;
  }

  const Complex* pairs;
  int64_t count;
  const Complex* matrix;
  Complex* sums;
};

absl::Status Fit(int64_t replicas) {
  const mf::Dataset data =
      mf::FromTensorSlices({{"pair", mf::Array(Simulate()).Windows(1, 2)}})
          .GlobalShuffle()
          .Batch(1000);
  MF_ASSIGN_OR_RETURN(const auto strategy,
                      mf::MirroredStrategy::Create({.replicas = replicas}));
  MF_ASSIGN_OR_RETURN(mf::Feed feed, strategy.Distribute(data));
  MF_ASSIGN_OR_RETURN(
      const auto matrix,
      mf::MirroredVariable::Create(
          strategy, mf::Tensor::Own(std::vector<Complex>(4), {2, 2})));
  MF_ASSIGN_OR_RETURN(const mf::PerReplica gradient,
                      strategy.Allocate(mf::DType::kComplex128, {2, 2}));
  for (const mf::Step& step : feed) {
    MF_RETURN_IF_ERROR(strategy.Run(step, [&](mf::Replica& replica) {
      ForEach(replica, 4,
              SumGradient{replica["pair"].data<Complex>(), replica.rows(),
                          matrix[replica].data<Complex>(),
                          gradient[replica].data<Complex>()});
    }));
    MF_RETURN_IF_ERROR(strategy.MeanOverRows(step, {gradient}));
    MF_RETURN_IF_ERROR(matrix.Add(-0.25, gradient));
  }
  MF_RETURN_IF_ERROR(feed.status());
  MF_RETURN_IF_ERROR(matrix.CheckIdentical());
  MF_ASSIGN_OR_RETURN(const mf::Tensor learnt, matrix.Read());
  double error = 0;
  for (int entry = 0; entry < 4; ++entry)
    error += abs(learnt.data<Complex>()[entry] - Truth()[entry]);
  if (strategy.worker_index() == 0)
    std::cout << "the matrix is off by " << error << '\n';
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = Fit(argc > 1 ? std::atoi(argv[1]) : mf::kAuto);
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
