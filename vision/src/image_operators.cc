#include "vision/src/image_operators.h"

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
#include "vision/src/gpu_image_api.h"
#include "vision/src/image_program.h"
#include "vision/src/image_rewrites.h"
#include "vision/src/image_runner.h"
#include "vision/src/image_writer.h"

namespace mirrorfeed::internal {
namespace {

// With up to this many files in a call, nvJPEG does their Huffman decoding on
// the calling thread.
constexpr int64_t kMaxJpegsOnTheHost = 50;
// With some to spare, for files that are not for nvJPEG.
constexpr int64_t kJpegsWantedInACall = 64;

using Output = ImageProgram::Output;

// Its input is an ImageJob for each row.
class ImageOperator final : public DeviceOperator {
 public:
  // `launch` lacks its pieces, and the device's copy of `levels`.
  ImageOperator(bool decodes, const ImageBatch& launch,
                std::vector<std::byte> levels)
      : decodes_(decodes), launch_(launch), levels_(std::move(levels)) {}

  std::string Describe() const override {
    if (decodes_) return "is decoded on the device, so that JPEG is copied";
    return Concat("is finished on the device, so that uint8 is copied, not ",
                  launch_.dtype);
  }

  int64_t preferred_batch_rows() const override {
    return decodes_ ? kJpegsWantedInACall : 1;
  }

  std::optional<std::string> WarnOfBatchSize(int64_t rows) const override {
    if (!decodes_ || rows > kMaxJpegsOnTheHost) return std::nullopt;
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
    return ImageRunner::Create(launch, decodes_, context.allocator,
                               context.stream);
  }

 private:
  const bool decodes_;
  const ImageBatch launch_;
  const std::vector<std::byte> levels_;
};

// As DeviceOperatorFactory::Split, with jobs of that kind.
absl::StatusOr<std::optional<OperatorSplit>> SplitProgram(
    Output output, MapStep step, const BoundMap& map, const FieldSpec& batch,
    std::span<const OwnedOp> later_ops) {
  ImageProgram program = *ProgramOf(*step.function);
  const Shape& image = map.results->spec()[0].shape;
  if (batch.shape.size() != 4 || image != batch.shape.Row() ||
      program.SourceDType(map) != DType::kUInt8)
    return std::nullopt;
  const PixelGrid grid = program.GridOf(image);
  if (grid.channels == 2 || grid.channels > ImageBatch::kMaxChannels)
    return std::nullopt;
  // The kernel erases last.
  if (program.erases() &&
      (!later_ops.empty() || !ImageBatch::CanCompute(batch.dtype)))
    return std::nullopt;
  // After a transpose, the "channels" of a normalize are columns.
  if (grid.is_planar &&
      std::ranges::any_of(later_ops, [](const OwnedOp& owned) {
        return owned.op.channels > 1 && owned.op.plane == 1;
      }))
    return std::nullopt;
  MF_ASSIGN_OR_RETURN(
      std::vector<OwnedOp> ops,
      program.OpsOn({batch.name,
                     DType::kUInt8,
                     {grid.height, grid.width, grid.channels}}));
  ops.insert(ops.end(), later_ops.begin(), later_ops.end());
  const DType dtype = ops.empty() ? DType::kUInt8 : ops.back().op.to;
  const ImageBatch launch = {.grid = grid,
                             .dtype = dtype,
                             .value_bytes = static_cast<int>(DTypeSize(dtype))};
  program.output = output;
  step.function = std::make_shared<const FunctionDef>(
      DefineImageFunction(std::move(program)));
  return OperatorSplit{.on_host = {.steps = {std::move(step)}, .least_rank = 3},
                       .on_device = std::make_shared<const ImageOperator>(
                           output == Output::kJpegJob, launch,
                           MakeLookupTable(ops, grid.channels))};
}

class FinishingFactory final : public DeviceOperatorFactory {
 public:
  absl::Status CheckAvailable(Device& device) const override {
    return GpuImageApiOf(device).status();
  }

  absl::StatusOr<std::optional<OperatorSplit>> Split(
      MapStep step, const BoundMap& map, const FieldSpec& batch,
      std::span<const OwnedOp> later_ops) const override {
    // The copy would be no smaller.
    if (DTypeSize(map.results->spec()[0].dtype) == 1) return std::nullopt;
    return SplitProgram(Output::kPixelsJob, std::move(step), map, batch,
                        later_ops);
  }
};

class DecodingFactory final : public DeviceOperatorFactory {
 public:
  std::optional<Request> request() const override {
    return Request{
        "decode_image",
        "its images must be uint8 and fused to one size, go only to the "
        "device, whole, and meet no function but crops, flips, one resize, "
        "normalize, erasing and mixing, and no filter, cache or ignore_errors "
        "on the way"};
  }

  // A library that loads may still fail to start, and on only some devices.
  absl::Status CheckAvailable(Device& device) const override {
    return device.RunOn([&] { return CreateJpegDecoder(device).status(); });
  }

  absl::StatusOr<std::optional<OperatorSplit>> Split(
      MapStep step, const BoundMap& map, const FieldSpec& batch,
      std::span<const OwnedOp> later_ops) const override {
    if (!ProgramOf(*step.function)->is_one_framing()) return std::nullopt;
    return SplitProgram(Output::kJpegJob, std::move(step), map, batch,
                        later_ops);
  }
};

}  // namespace

const DeviceOperatorFactory& DeviceFinishingFactory() {
  static const auto* const factory = new FinishingFactory();
  return *factory;
}

const DeviceOperatorFactory& DeviceDecodingFactory() {
  static const auto* const factory = new DecodingFactory();
  return *factory;
}

}  // namespace mirrorfeed::internal
