#include "strategy/src/feed/offload.h"

#include <memory>
#include <optional>
#include <utility>

#include "base/src/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/src/rewrites/device_decoding.h"
#include "runtime/src/rewrites/device_offload.h"
#include "runtime/src/rewrites/optimize.h"

namespace mirrorfeed::internal {
namespace {

// A library that loads may still fail to start, and on only some devices.
absl::Status ProbeDecoders(const Mirror& mirror) {
  for (const Mirror::Lane& lane : mirror.lanes) {
    Device& device = *lane.device;
    const absl::Status status =
        device.RunOn([&device] { return device.CreateJpegDecoder().status(); });
    if (!status.ok()) {
      return device.is_host() ? status : Within(device.info().name, status);
    }
  }
  return absl::OkStatus();
}

absl::Status OffloadField(size_t field, bool may_decode, Blueprint& blueprint) {
  Route& route = blueprint.routes[field];
  const FieldSpec& wide = blueprint.tensors[field];
  if (route.region != Region::kStaged || route.to_host || route.is_listed() ||
      !wide.shape.Row().is_known() || wide.shape.Row().value_count() == 0) {
    return absl::OkStatus();
  }
  MF_ASSIGN_OR_RETURN(
      Offloaded offloaded,
      OffloadLastOps(blueprint.steps, wide.name, ResidentGather::kMaxOps));
  std::optional<DeviceDecoding> decoding;
  if (may_decode) {
    MF_ASSIGN_OR_RETURN(decoding, OffloadDecoding(offloaded, wide.name));
  }
  if (decoding) {
    blueprint.steps = decoding->root;
    blueprint.has_views = true;
    route.region = Region::kGathered;
    route.decoding =
        std::make_shared<const DeviceDecoding>(*std::move(decoding));
    blueprint.plan.rewrites.push_back(
        Concat(kDeviceOffload, ": field '", wide.name,
               "' is decoded on the device, so that JPEG crosses the link"));
  } else if (!offloaded.ops.empty()) {
    blueprint.steps = std::move(offloaded.root);
    route.region = Region::kGathered;
    route.device_ops = std::move(offloaded.ops);
    blueprint.plan.rewrites.push_back(
        Concat(kDeviceOffload, ": the last functions of field '", wide.name,
               "' run on the device, so that ", route.device_ops[0].op.from,
               " crosses the link, not ", wide.dtype));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status OffloadFunctions(Blueprint& blueprint) {
  const FeedOptions& options = blueprint.options;
  const bool wants_decoder = AsksForGpuDecoding(*blueprint.steps);
  absl::Status decoder =
      wants_decoder ? ProbeDecoders(*blueprint.mirror) : absl::OkStatus();
  if (!IsOn(options.optimize, kDeviceOffload)) {
    decoder.Update(FailedPrecondition(kDeviceOffload, " is off"));
  } else if (options.whole_elements) {
    decoder.Update(FailedPrecondition(
        "elements are delivered whole; give the file a strategy section, or in "
        "C++ leave whole_elements unset"));
  } else {
    for (size_t field = 0; field < blueprint.routes.size(); ++field) {
      MF_RETURN_IF_ERROR(
          OffloadField(field, wants_decoder && decoder.ok(), blueprint));
    }
  }
  if (!AsksForGpuDecoding(*blueprint.steps)) return absl::OkStatus();
  decoder.Update(FailedPrecondition(
      "its images must be fused to one size, go only to the device, whole, and "
      "meet no other function, filter, cache or ignore_errors on the way"));
  blueprint.plan.warnings.push_back(
      Concat("decode_image asks for the GPU and runs on the CPU: ",
             decoder.message()));
  return absl::OkStatus();
}

}  // namespace mirrorfeed::internal
