#include "strategy/src/plan/routes.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <optional>
#include <utility>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/units.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/specs.h"

namespace mirrorfeed::internal {
namespace {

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
                        Annotate("destinations", FindField(spec, name)));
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

absl::Status AddPerReplica(const ElementSpec& spec, const FeedOptions& options,
                           std::span<Route> routes) {
  for (const auto& [function, name] : options.per_replica) {
    const FunctionDef& def = *function.def();
    if (def.is_users || !def.per_field)
      return InvalidArgument(def.name,
                             " is not a built-in function of one field");
    const bool takes_all = !name || name == kAllFields;
    if (!takes_all) MF_RETURN_IF_ERROR(FindField(spec, *name).status());
    for (size_t field = 0; field < spec.size(); ++field) {
      if (!takes_all && name != spec[field].name) continue;
      if (spec[field].dtype == DType::kString || routes[field].is_flat) {
        return InvalidArgument(
            def.name, " cannot take field ", spec[field],
            ", whose rows differ in size; name another `field`");
      }
      routes[field].per_replica.push_back(function.def());
    }
  }
  return absl::OkStatus();
}

absl::Status SetSharding(const FieldSpec& batch, FieldSharding given,
                         int64_t cores, Route& route) {
  FieldSpec share = batch;
  if (!share.shape.empty()) share.shape[0] = kUnknownDim;
  MF_ASSIGN_OR_RETURN(const FieldSpec delivered,
                      Annotate("per_replica", route.Delivered(share)));
  if (given.source != batch.name && given.source != "*")
    route.sharding_source = given.source;
  route.sharding = given.source == batch.name
                       ? std::move(given.sharding)
                       : FitToRank(given.sharding, delivered.shape.size());
  const std::string place = Concat("shardings: field ", delivered);
  if (route.is_flat && route.sharding.kind() == OpSharding::Kind::kTiled) {
    return InvalidArgument(place,
                           " has rows that differ in size, and cannot be "
                           "tiled; give it {replicated} or one core");
  }
  return Annotate(place,
                  route.sharding.Validate(std::ssize(delivered.shape), cores));
}

// Whether each core's values still have their channels in turn.
bool KeepsChannels(const Route& route, const FieldSpec& field,
                   const Recipe& recipe) {
  if (route.sharding.kind() != OpSharding::Kind::kTiled) return true;
  const bool cuts_last_axis =
      field.shape.size() > 1 &&
      route.sharding.grid().tiles[field.shape.size() - 1] > 1;
  return std::ranges::all_of(recipe.ops, [&](const OwnedOp& owned) {
    return owned.op.channels == 1 ||
           (!cuts_last_axis && field.shape.back() % owned.op.channels == 0);
  });
}

// Makes a staged route resident if it can be, and otherwise says why not.
void TryResident(const Properties& steps, size_t field, int64_t& budget,
                 Route& route) {
  const std::optional<Provenance>& provenance = steps.provenance;
  if (!provenance || !provenance->batched) {
    route.reason = "the steps are not plain batches of tensor slices";
    return;
  }
  const std::optional<Recipe>& recipe = provenance->fields[field];
  if (!recipe || std::ssize(recipe->ops) > ResidentGather::kMaxOps ||
      !route.per_replica.empty() || !steps.spec[field].shape.Row().is_known() ||
      !KeepsChannels(route, steps.spec[field], *recipe)) {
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
    route.recipe = recipe;
    route.reason =
        Concat("its source of ", FormatBytes(bytes), " can stay on the device");
  }
}

}  // namespace

absl::StatusOr<MapChain> Route::BindPerReplica(const FieldSpec& share) const {
  MapChain maps;
  for (const auto& function : per_replica) {
    const LayoutPtr input =
        maps.empty() ? Layout::Make({share}) : maps.back()->output;
    const std::string label = Concat("per-replica ", function->name);
    MF_ASSIGN_OR_RETURN(
        const MapChain chain,
        Annotate(label, BindMap(*function, std::nullopt, input, label)));
    if (!input->is_dynamic() && IsIndirect(chain[0]->output->spec()))
      return InvalidArgument(label, " gives a shape that depends on the data");
    maps.push_back(chain[0]);
  }
  return maps;
}

absl::StatusOr<FieldSpec> Route::Delivered(const FieldSpec& share) const {
  MF_ASSIGN_OR_RETURN(const MapChain maps, BindPerReplica(share));
  return maps.empty() ? share : maps.back()->output->spec()[0];
}

absl::StatusOr<std::vector<Route>> ChooseRoutes(
    const Properties& steps, const FeedOptions& options,
    std::vector<FieldSharding> shardings, const StrategyState& strategy,
    int64_t resident_budget) {
  MF_ASSIGN_OR_RETURN(const std::vector<Destination> destinations,
                      Destinations(steps.spec, options));

  std::vector<Route> routes;
  for (const FieldSpec& spec : steps.spec) {
    const Destination destination = destinations[routes.size()];
    routes.push_back(
        {.to_device = destination != Destination::kHost,
         .to_host = destination != Destination::kDevice,
         .is_flat = IsRagged(spec.shape) || (spec.dtype == DType::kString &&
                                             destination != Destination::kHost),
         .has_cores = strategy.cores > 1});
    if (options.remainder == Remainder::kPad && !IsRagged(spec.shape) &&
        steps.padding.contains(spec.name))
      routes.back().padding = steps.padding.at(spec.name);
  }
  MF_RETURN_IF_ERROR(
      Annotate("per_replica", AddPerReplica(steps.spec, options, routes)));
  for (size_t field = 0; field < routes.size(); ++field) {
    Route& route = routes[field];
    MF_RETURN_IF_ERROR(SetSharding(
        steps.spec[field], std::move(shardings[field]), strategy.cores, route));
    if (!route.to_device) {
      route.reason = "it goes only to the host";
    } else if (options.path == Path::kAuto && strategy.DeviceOf(0).is_host()) {
      route.reason = "the replicas are on the host";
    } else {
      route.region = Region::kStaged;
      route.reason = "that path was asked for";
      if (options.path != Path::kStaged) {
        TryResident(steps, field, resident_budget, route);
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
