#include "bench/interface/hardware.h"

#include <algorithm>
#include <limits>

#include "bench/src/contestant.h"
#include "strategy/interface/choose_devices.h"
#include "strategy/interface/create_strategy.h"

namespace mirrorfeed::bench {

Hardware Hardware::Real() {
  Hardware hardware = {.cuda = internal::CudaRuntime()};
#if MIRRORFEED_HAS_CUDA
  hardware.train = LaunchTrainingKernel;
#endif
  return hardware;
}

std::vector<internal::DevicePtr> Hardware::Devices(
    const std::vector<std::string>& names) const {
  return internal::ChooseDevices(names, cuda).value();
}

MirroredStrategy Hardware::Strategy(const StrategyOptions& options) const {
  return internal::CreateStrategy(options, Devices(options.devices),
                                  find_launch(options).value())
      .value();
}

std::string Hardware::Versions() const {
  return "runtime " + internal::CudaVersionText(cuda->RuntimeVersion()) +
         ", driver " + internal::CudaVersionText(cuda->DriverVersion());
}

int Hardware::IterationsPerMillisecond(const std::string& device) const {
  // The early attempts also load the kernel and bring the card's clock up.
  constexpr int kAttempts = 6;
  constexpr int kLaunches = 30;

  const internal::DevicePtr gpu = Devices({device})[0];
  const auto stream = gpu->CreateStream().value();
  int iterations = 4096;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const Clock::time_point start = Clock::now();
    ThrowIfError(gpu->RunOn([&] {
      for (int i = 0; i < kLaunches; ++i)
        train(nullptr, 0, iterations, stream->handle());
      return stream->Synchronize();
    }));
    const double milliseconds = SecondsSince(start) * 1e3 / kLaunches;
    iterations = static_cast<int>(std::clamp<double>(
        iterations / milliseconds, 1, std::numeric_limits<int>::max()));
  }
  return iterations;
}

}  // namespace mirrorfeed::bench
