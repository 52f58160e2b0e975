#include "vision/src/device_decoding.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/interface/errors.h"
#include "kernels/interface/image_batch.h"
#include "mirrorfeed/status_macros.h"
#include "vision/src/device_decoder.h"
#include "vision/src/gpu_image_api.h"
#include "vision/src/image_job.h"
#include "vision/src/image_program.h"
#include "vision/src/image_rewrites.h"

namespace mirrorfeed::internal {
namespace {

// Up to so many files in a call, nvJPEG does their Huffman decoding on the
// calling thread.
constexpr int64_t kMaxJpegsOnTheHost = 50;
// With some to spare, for files that are not for nvJPEG.
constexpr int64_t kJpegsWantedInACall = 64;

// Its input is an ImageJob for each row.
class DeviceDecoding final : public DeviceOperator {
 public:
  // `launch` lacks its pieces, and the device's copy of `levels`.
  DeviceDecoding(const ImageBatch& launch, std::vector<std::byte> levels)
      : launch_(launch), levels_(std::move(levels)) {}

  std::string Describe() const override {
    return "is decoded on the device, so that JPEG is copied";
  }

  int64_t preferred_batch_rows() const override { return kJpegsWantedInACall; }

  std::optional<std::string> WarnOfBatchSize(int64_t rows) const override {
    if (rows > kMaxJpegsOnTheHost) return std::nullopt;
    return Concat(
        "nvJPEG gets at most ", rows, " images at once on a device, and with ",
        kMaxJpegsOnTheHost,
        " or fewer one CPU thread does their Huffman decoding; raise the batch "
        "size, steps_per_slot or the budgets, or set decoder: cpu");
  }

  absl::StatusOr<std::unique_ptr<OperatorRunner>> Start(
      const OperatorContext& context) const override {
    ImageBatch launch = launch_;
    MF_ASSIGN_OR_RETURN(launch.levels, context.upload(levels_));
    return DeviceDecoder::Create(launch, context.allocator, context.stream);
  }

 private:
  const ImageBatch launch_;
  const std::vector<std::byte> levels_;
};

class DecodingFactory final : public DeviceOperatorFactory {
 public:
  std::string_view function_name() const override { return "decode_image"; }

  std::string_view requirements() const override {
    return "its images must be fused to one size, go only to the device, "
           "whole, and "
           "meet no other function, filter, cache or ignore_errors on the way";
  }

  // A library that loads may still fail to start, and on only some devices.
  absl::Status CheckAvailable(Device& device) const override {
    return device.RunOn([&] { return CreateJpegDecoder(device).status(); });
  }

  absl::StatusOr<std::optional<OperatorSplit>> Split(
      MapStep step, const BoundMap& map, const FieldSpec& batch,
      std::span<const OwnedOp> later_ops) const override {
    const Shape& image = map.results->spec()[0].shape;
    if (batch.shape.size() != 4 || image != batch.shape.Row())
      return std::nullopt;
    const ImageProgram& program = *ProgramOf(*step.function);
    // After a transpose, the "channels" of a normalize are columns.
    if (program.is_planar &&
        std::ranges::any_of(later_ops, [](const OwnedOp& owned) {
          return owned.op.channels > 1 && owned.op.plane == 1;
        })) {
      return std::nullopt;
    }
    const auto [height, width, channels] = program.SidesOf(image);
    MF_ASSIGN_OR_RETURN(
        std::vector<OwnedOp> ops,
        program.OpsOn({batch.name, DType::kUInt8, {height, width, channels}}));
    ops.insert(ops.end(), later_ops.begin(), later_ops.end());
    const ImageBatch launch = {
        .height = static_cast<int32_t>(height),
        .width = static_cast<int32_t>(width),
        .channels = static_cast<int>(channels),
        .is_planar = program.is_planar,
        .value_bytes = static_cast<int>(
            DTypeSize(ops.empty() ? DType::kUInt8 : ops.back().op.to))};
    step.function =
        std::make_shared<const FunctionDef>(DefineJobMaker(*step.function));
    return OperatorSplit{
        .on_host = {.steps = {std::move(step)}, .least_rank = 3},
        .on_device = std::make_shared<const DeviceDecoding>(
            launch, LevelsThrough(ops, channels))};
  }
};

}  // namespace

const DeviceOperatorFactory& DeviceDecodingFactory() {
  static const auto* const factory = new DecodingFactory();
  return *factory;
}

}  // namespace mirrorfeed::internal
