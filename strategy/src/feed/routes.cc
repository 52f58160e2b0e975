#include "strategy/src/feed/routes.h"

#include <algorithm>
#include <iterator>
#include <optional>

#include "base/src/arithmetic.h"
#include "base/src/errors.h"

namespace mirrorfeed::internal {
namespace {

// By default, most of a device's memory is left to the trainer.
constexpr int64_t kFreeBytesPerResidentByte = 10;

absl::StatusOr<std::vector<Destination>> Destinations(
    const ElementSpec& spec, const FeedOptions& options) {
  std::vector<Destination> destinations;
  for (const FieldSpec& field : spec) {
    destinations.push_back(field.dtype == DType::kString
                               ? Destination::kHost
                               : Destination::kDevice);
  }
  for (const auto& [name, destination] : options.destinations) {
    MF_ASSIGN_OR_RETURN(const size_t field,
                        Within("destinations", FindField(spec, name)));
    if (spec[field].dtype == DType::kString && IsRagged(spec[field].shape) &&
        destination != Destination::kHost) {
      return InvalidArgument(
          "destinations: field '", name,
          "' holds ragged lists of strings, which go only to the host");
    }
    destinations[field] = destination;
  }
  return destinations;
}

absl::StatusOr<int64_t> ResidentBudget(const FeedOptions& options,
                                       const Mirror& mirror) {
  if (options.path == Path::kResident) return kUnbounded;
  if (options.resident_budget != kAuto) return options.resident_budget;
  int64_t least_free = kUnbounded;
  for (const Mirror::Lane& lane : mirror.lanes) {
    MF_ASSIGN_OR_RETURN(const int64_t free, lane.device->FreeMemory());
    least_free = std::min(least_free, free);
  }
  return least_free / kFreeBytesPerResidentByte;
}

// Makes a staged route resident if it can be, and otherwise says why not.
void TryResident(const std::optional<Provenance>& provenance, size_t field,
                 int64_t& budget, Route& route) {
  if (!provenance || !provenance->batched) {
    route.reason = "the steps are not plain batches of tensor slices";
    return;
  }
  const std::optional<Recipe>& recipe = provenance->fields[field];
  if (!recipe || std::ssize(recipe->ops) > ResidentGather::kMaxOps) {
    route.reason = "the gather kernel cannot apply its functions";
    return;
  }
  const int64_t bytes = recipe->source.byte_size();
  if (route.is_flat) {
    route.reason = "its rows differ in size";
  } else if (route.to_host) {
    route.reason = "it goes to the host as well";
  } else if (bytes == 0) {
    route.reason = "its source is empty";
  } else if (bytes > budget) {
    route.reason = Concat("its source of ", FormatBytes(bytes),
                          " is over the resident budget, of which ",
                          FormatBytes(budget), " is left");
  } else {
    budget -= bytes;
    route.region = Region::kGathered;
    route.recipe = &*recipe;
    route.reason =
        Concat("its source of ", FormatBytes(bytes), " can stay on the device");
  }
}

}  // namespace

absl::StatusOr<std::vector<Route>> ChooseRoutes(const Properties& steps,
                                                const FeedOptions& options,
                                                const Mirror& mirror) {
  MF_ASSIGN_OR_RETURN(const std::vector<Destination> destinations,
                      Destinations(steps.spec, options));
  MF_ASSIGN_OR_RETURN(int64_t budget, ResidentBudget(options, mirror));
  std::vector<Route> routes(destinations.size());
  for (size_t field = 0; field < routes.size(); ++field) {
    Route& route = routes[field];
    route.to_device = destinations[field] != Destination::kHost;
    route.to_host = destinations[field] != Destination::kDevice;
    const FieldSpec& spec = steps.spec[field];
    route.is_flat = IsRagged(spec.shape) ||
                    (spec.dtype == DType::kString && route.to_device);
    if (!route.to_device) {
      route.reason = "it goes only to the host";
    } else if (options.path == Path::kAuto && mirror.DeviceOf(0).is_host()) {
      route.reason = "the replicas are on the host";
    } else {
      route.region = Region::kStaged;
      route.reason = "that path was asked for";
      if (options.path != Path::kStaged) {
        TryResident(steps.provenance, field, budget, route);
      }
    }
  }
  if (options.path == Path::kResident &&
      std::ranges::count(routes, Region::kGathered, &Route::region) == 0) {
    return InvalidArgument("the resident path was asked for, but field '",
                           steps.spec[0].name, "' cannot take it, because ",
                           routes[0].reason, "; use the path auto or staged");
  }
  return routes;
}

}  // namespace mirrorfeed::internal
