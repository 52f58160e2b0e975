#include "bench/src/gpu_baselines.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/interface/errors.h"

namespace mirrorfeed::bench {
namespace {

// The source on each device, and a buffer there for some steps.
class GpuBaseline : public Contestant {
 public:
  GpuBaseline(const Workload& workload, const Options& options,
              bool is_resident, int64_t buffer_bytes)
      : workload_(workload) {
    if (!workload.DeliversItsSource())
      throw std::invalid_argument("this workload's rows cannot just be copied");
    const int64_t bytes = workload.values->byte_size();
    for (const auto& device : options.hardware.Devices(options.devices)) {
      Gpu& gpu = gpus_.emplace_back();
      gpu = {device, device->AllocatePinned(bytes).value(),
             device->Allocate(buffer_bytes).value(),
             device->CreateStream().value()};
      std::memcpy(gpu.source.data(), workload.values->bytes(), bytes);
      if (!is_resident) continue;
      internal::Buffer resident = device->Allocate(bytes).value();
      ThrowIfError(gpu.stream->Copy(resident.data(), gpu.source.data(), bytes));
      ThrowIfError(gpu.stream->Synchronize());
      gpu.source = std::move(resident);
    }
  }

  void Synchronize() final {
    for (const Gpu& gpu : gpus_) ThrowIfError(gpu.stream->Synchronize());
  }
  int64_t steps_per_epoch() const final { return workload_.steps_per_epoch(); }
  int64_t steps_ahead() const final { return 0; }
  int64_t copies() const final { return std::ssize(gpus_); }

 protected:
  struct Gpu {
    internal::DevicePtr device;
    internal::Buffer source;
    internal::Buffer buffer;
    // Last, so that it finishes its work before the memory is freed.
    std::unique_ptr<internal::Stream> stream;
  };

  void ReadBack(const Gpu& gpu, const std::byte* rows, int64_t count,
                const RowsVisitor& visit) const {
    std::vector<std::byte> copy(count * workload_.row_bytes());
    ThrowIfError(gpu.stream->Synchronize());
    ThrowIfError(gpu.device->ReadBack(copy.data(), rows, std::ssize(copy)));
    visit({count, copy.data()});
  }

  const Workload& workload_;
  std::vector<Gpu> gpus_;
};

class Copy final : public GpuBaseline {
 public:
  Copy(const Workload& workload, const Options& options)
      : GpuBaseline(workload, options, options.path == "resident",
                    kSlots * workload.batch * workload.row_bytes()),
        copies_per_wait_(options.path == "resident" ? 128 : 16) {}

  int64_t Next() override {
    const int64_t first = steps_ % steps_per_epoch() * workload_.batch;
    const int64_t row_bytes = workload_.row_bytes();
    step_rows_ = std::min(workload_.batch, workload_.rows - first);
    offset_ = steps_ % kSlots * workload_.batch * row_bytes;
    for (const Gpu& gpu : gpus_) {
      ThrowIfError(gpu.stream->Copy(gpu.buffer.data() + offset_,
                                    gpu.source.data() + first * row_bytes,
                                    step_rows_ * row_bytes));
    }
    if (++steps_ % copies_per_wait_ == 0) Synchronize();
    return step_rows_;
  }

  void Inspect(const RowsVisitor& visit) override {
    for (const Gpu& gpu : gpus_)
      ReadBack(gpu, gpu.buffer.data() + offset_, step_rows_, visit);
  }

  std::string settings() const override {
    return internal::Concat("cudaMemcpyAsync of ",
                            workload_.batch * workload_.row_bytes(),
                            " bytes at a time, on one stream for each GPU");
  }

 private:
  static constexpr int64_t kSlots = 3;
  // Enough to hide the wait, and too few to queue far beyond a round's end.
  const int64_t copies_per_wait_;

  int64_t steps_ = 0;
  int64_t offset_ = 0;
  int64_t step_rows_ = 0;
};

class ConstantBatch final : public GpuBaseline {
 public:
  ConstantBatch(const Workload& workload, const Options& options)
      : GpuBaseline(workload, options, /*is_resident=*/true,
                    /*buffer_bytes=*/1),
        options_(options) {}

  int64_t Next() override { return workload_.rows; }

  void Consume() override {
    for (const Gpu& gpu : gpus_) {
      ThrowIfError(gpu.device->RunOn([&] {
        options_.hardware.train(gpu.source.data(), gpu.source.size(),
                                options_.kernel_iterations,
                                gpu.stream->handle());
        return absl::OkStatus();
      }));
    }
  }

  void Inspect(const RowsVisitor& visit) override {
    for (const Gpu& gpu : gpus_)
      ReadBack(gpu, gpu.source.data(), workload_.rows, visit);
  }

  std::string settings() const override {
    return "the same kernel, on a batch that stays on the GPU";
  }

 private:
  const Options options_;
};

}  // namespace

std::unique_ptr<Contestant> MakeCopy(const Workload& workload,
                                     const Options& options) {
  return std::make_unique<Copy>(workload, options);
}

std::unique_ptr<Contestant> MakeConstantBatch(const Workload& workload,
                                              const Options& options) {
  return std::make_unique<ConstantBatch>(workload, options);
}

}  // namespace mirrorfeed::bench
