#include "strategy/src/plan/offload.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/rewrites/device_offload.h"
#include "runtime/interface/rewrites/optimize.h"
#include "vision/interface/device_decoding.h"

namespace mirrorfeed::internal {
namespace {

// Up to so many files in a call, nvJPEG does their Huffman decoding on the
// calling thread, which serves all of a feed's devices.
constexpr int64_t kMaxJpegsOnTheHost = 50;
// With some to spare, for files that are not for nvJPEG.
constexpr int64_t kJpegsWantedInACall = 64;

// The fewest images in a full step, of the devices that decode any. kUnbounded
// if there are none, or steps have no known size.
int64_t ImagesPerDevice(const std::optional<StepShape>& largest,
                        const PhysicalPlan& plan) {
  const auto decodes = [](const Route& route) {
    return route.decoding != nullptr;
  };
  int64_t fewest = kUnbounded;
  if (!largest || std::ranges::none_of(plan.routes, decodes)) return fewest;
  for (const StrategyState::DeviceGroup& group : plan.strategy->groups) {
    int64_t rows = 0;
    // Replicas that decode have one core each.
    for (const int replica : group.replica_cores) {
      rows += plan.split.ShareOf(replica, largest->rows).count;
    }
    if (rows > 0) fewest = std::min(fewest, rows);
  }
  return fewest;
}

// A library that loads may still fail to start, and on only some devices.
absl::Status ProbeDecoders(const StrategyState& strategy) {
  for (const StrategyState::DeviceGroup& group : strategy.groups) {
    Device& device = *group.device;
    const absl::Status status =
        device.RunOn([&device] { return device.CreateJpegDecoder().status(); });
    if (!status.ok()) {
      return device.is_host() ? status : Annotate(device.info().name, status);
    }
  }
  return absl::OkStatus();
}

absl::Status OffloadField(size_t field, bool may_decode, PhysicalPlan& plan) {
  Route& route = plan.routes[field];
  const FieldSpec& wide = plan.tensors[field];
  if (route.region != Region::kStaged || route.to_host || route.is_listed() ||
      route.padding || !wide.shape.Row().is_known() ||
      wide.shape.Row().value_count() == 0) {
    return absl::OkStatus();
  }
  MF_ASSIGN_OR_RETURN(
      Offloaded offloaded,
      OffloadLastOps(plan.steps, wide.name, ResidentGather::kMaxOps));
  std::optional<DeviceDecoding> decoding;
  if (may_decode) {
    MF_ASSIGN_OR_RETURN(decoding, OffloadDecoding(offloaded, wide.name));
  }
  if (decoding) {
    plan.steps = decoding->root;
    plan.has_views = true;
    route.region = Region::kGathered;
    route.decoding =
        std::make_shared<const DeviceDecoding>(*std::move(decoding));
    plan.summary.rewrites.push_back(
        Concat(kDeviceOffload, ": field '", wide.name,
               "' is decoded on the device, so that JPEG crosses the link"));
  } else if (!offloaded.ops.empty()) {
    plan.steps = std::move(offloaded.root);
    route.region = Region::kGathered;
    route.device_ops = std::move(offloaded.ops);
    plan.summary.rewrites.push_back(
        Concat(kDeviceOffload, ": the last functions of field '", wide.name,
               "' run on the device, so that ", route.device_ops[0].op.from,
               " crosses the link, not ", wide.dtype));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status OffloadFunctions(PhysicalPlan& plan) {
  const FeedOptions& options = plan.options;
  const bool wants_decoder = AsksForGpuDecoding(*plan.steps);
  absl::Status decoder =
      wants_decoder ? ProbeDecoders(*plan.strategy) : absl::OkStatus();
  if (!IsOn(options.optimize, kDeviceOffload)) {
    decoder.Update(FailedPrecondition(kDeviceOffload, " is off"));
  } else if (options.whole_elements) {
    decoder.Update(FailedPrecondition(
        "elements are delivered whole; give the file a strategy section, or in "
        "C++ leave whole_elements unset"));
  } else {
    for (size_t field = 0; field < plan.routes.size(); ++field) {
      MF_RETURN_IF_ERROR(
          OffloadField(field, wants_decoder && decoder.ok(), plan));
    }
  }
  if (!AsksForGpuDecoding(*plan.steps)) return absl::OkStatus();
  decoder.Update(FailedPrecondition(
      "its images must be fused to one size, go only to the device, whole, and "
      "meet no other function, filter, cache or ignore_errors on the way"));
  plan.summary.warnings.push_back(
      Concat("decode_image asks for the GPU and runs on the CPU: ",
             decoder.message()));
  return absl::OkStatus();
}

int64_t StepsToDecodeTogether(const std::optional<StepShape>& largest,
                              const PhysicalPlan& plan) {
  return CeilDivide(
      kJpegsWantedInACall,
      std::min(ImagesPerDevice(largest, plan), kJpegsWantedInACall));
}

void WarnOfSmallDecodes(const std::optional<StepShape>& largest,
                        PhysicalPlan& plan) {
  const int64_t images = SaturatingMultiply(ImagesPerDevice(largest, plan),
                                            plan.summary.steps_per_slot);
  if (images > kMaxJpegsOnTheHost) return;
  plan.summary.warnings.push_back(Concat(
      "nvJPEG gets at most ", images, " images at once on a device, and with ",
      kMaxJpegsOnTheHost,
      " or fewer one CPU thread does their Huffman decoding; raise the batch "
      "size, steps_per_slot or the budgets, or set decoder: cpu"));
}

}  // namespace mirrorfeed::internal
