#include "strategy/src/plan/routes.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/units.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/specs.h"
#include "strategy/src/paths/paths.h"
#include "strategy/src/plan/sequences.h"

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
      if (spec[field].dtype == DType::kString || routes[field].is_ragged) {
        return InvalidArgument(
            def.name, " cannot take field ", spec[field],
            ", whose rows differ in size; name another `field`");
      }
      routes[field].per_replica.Add(function.def());
    }
  }
  return absl::OkStatus();
}

absl::Status SetSharding(const FieldSpec& batch, FieldSharding given,
                         int64_t cores, Route& route) {
  FieldSpec share = batch;
  if (!share.shape.empty()) share.shape[0] = kUnknownDim;
  MF_ASSIGN_OR_RETURN(
      const FieldSpec delivered,
      Annotate("per_replica", route.per_replica.ResultFor(share)));
  if (given.source != batch.name && given.source != "*")
    route.sharding_source = given.source;
  route.sharding = given.source == batch.name
                       ? std::move(given.sharding)
                       : FitToRank(given.sharding, delivered.shape.size());
  const std::string place = Concat("shardings: field ", delivered);
  if (route.is_ragged && route.sharding.kind() == OpSharding::Kind::kTiled) {
    return InvalidArgument(place,
                           " has rows that differ in size, and cannot be "
                           "tiled; give it {replicated} or one core");
  }
  return Annotate(place,
                  route.sharding.Validate(std::ssize(delivered.shape), cores));
}

// Whether each core's values still have their channels in turn.
bool KeepsChannels(const Route& route, const FieldSpec& field,
                   const FieldSource& field_source) {
  if (route.sharding.kind() != OpSharding::Kind::kTiled) return true;
  const bool cuts_last_axis =
      field.shape.size() > 1 &&
      route.sharding.grid().tiles[field.shape.size() - 1] > 1;
  return std::ranges::all_of(field_source.ops, [&](const OwnedOp& owned) {
    return owned.op.channels == 1 ||
           (!cuts_last_axis && field.shape.back() % owned.op.channels == 0);
  });
}

// Why the field cannot be resident, or nothing if it can.
std::optional<std::string> WhyNotResident(const Properties& steps, size_t field,
                                          const Route& route, int64_t budget) {
  const std::optional<Provenance>& provenance = steps.provenance;
  if (!provenance || !provenance->batched)
    return "the steps are not plain batches of tensor slices";
  if (route.is_cut()) return "it is cut for context ranks";
  if (route.is_counted) return "the host counts its tokens";
  const std::optional<FieldSource>& field_source = provenance->fields[field];
  if (!field_source ||
      std::ssize(field_source->ops) > ResidentGather::kMaxOps ||
      !route.per_replica.empty() || !steps.spec[field].shape.Row().is_known() ||
      !KeepsChannels(route, steps.spec[field], *field_source)) {
    return "the gather kernel cannot apply its functions";
  }
  if (route.is_ragged) return "its rows differ in size";
  if (route.to_host) return "it goes to the host as well";
  const int64_t bytes = field_source->tensor.byte_size();
  if (bytes == 0) return "its source is empty";
  if (bytes <= budget) return std::nullopt;
  return Concat("its source of ", FormatBytes(bytes),
                " is over the resident budget, of which ", FormatBytes(budget),
                " is left");
}

// Chooses each field's path in turn, since they share the resident budget.
class PathChooser {
 public:
  PathChooser(const Properties& steps, Path asked,
              const StrategyState& strategy, int64_t resident_budget)
      : steps_(steps),
        asked_(asked),
        strategy_(strategy),
        resident_budget_(resident_budget) {}

  void Choose(size_t field, Route& route) {
    if (!route.to_device) {
      WriteOnHost(field, Region::kHost, "it goes only to the host", route);
    } else if (asked_ == Path::kAuto && strategy_.DeviceOf(0).is_host()) {
      WriteOnHost(field, Region::kHost, "the replicas are on the host", route);
    } else if (asked_ == Path::kStaged) {
      WriteOnHost(field, Region::kStaged, "that path was asked for", route);
    } else if (auto why =
                   WhyNotResident(steps_, field, route, resident_budget_)) {
      WriteOnHost(field, Region::kStaged, *std::move(why), route);
    } else {
      MakeResident(field, route);
    }
  }

  bool has_resident() const { return has_resident_; }

 private:
  void WriteOnHost(size_t field, Region region, std::string reason,
                   Route& route) const {
    route.reason = std::move(reason);
    if (route.is_ragged) {
      route.path = MakeRaggedPath(field, region);
    } else if (strategy_.cores > 1 || !route.per_replica.empty()) {
      route.path =
          MakeTiledPath(field, region, route.per_replica, route.sharding);
    } else {
      route.path = region == Region::kHost ? MakeInPlacePath(field)
                                           : MakeStagedPath(field);
    }
  }

  void MakeResident(size_t field, Route& route) {
    const FieldSource& field_source = *steps_.provenance->fields[field];
    const int64_t bytes = field_source.tensor.byte_size();
    route.reason =
        Concat("its source of ", FormatBytes(bytes), " can stay on the device");
    route.path = MakeResidentPath(field, {.field_source = field_source,
                                          .row = steps_.spec[field].shape.Row(),
                                          .sharding = route.sharding,
                                          .has_cores = strategy_.cores > 1,
                                          .is_first = !has_resident_});
    has_resident_ = true;
    resident_budget_ -= bytes;
  }

  const Properties& steps_;
  const Path asked_;
  const StrategyState& strategy_;
  int64_t resident_budget_;
  bool has_resident_ = false;
};

}  // namespace

absl::StatusOr<std::vector<Route>> ChooseRoutes(
    const Properties& steps, const FeedOptions& options,
    std::vector<FieldSharding> shardings, const StrategyState& strategy,
    int64_t resident_budget) {
  MF_ASSIGN_OR_RETURN(const std::vector<Destination> destinations,
                      Destinations(steps.spec, options));

  std::vector<Route> routes;
  for (const FieldSpec& spec : steps.spec) {
    const Destination destination = destinations[routes.size()];
    routes.push_back({.to_device = destination != Destination::kHost,
                      .to_host = destination != Destination::kDevice,
                      .is_ragged = IsRagged(spec.shape) ||
                                   (spec.dtype == DType::kString &&
                                    destination != Destination::kHost)});
    if (options.remainder == Remainder::kPad && !IsRagged(spec.shape) &&
        steps.padding.contains(spec.name))
      routes.back().padding = steps.padding.at(spec.name);
  }
  MF_RETURN_IF_ERROR(
      MarkSequenceFields(steps, options, strategy.grid.ranks, routes));
  MF_RETURN_IF_ERROR(
      Annotate("per_replica", AddPerReplica(steps.spec, options, routes)));
  PathChooser chooser(steps, options.path, strategy, resident_budget);
  for (size_t field = 0; field < routes.size(); ++field) {
    Route& route = routes[field];
    MF_RETURN_IF_ERROR(SetSharding(
        steps.spec[field], std::move(shardings[field]), strategy.cores, route));
    chooser.Choose(field, route);
  }
  if (options.path == Path::kResident && !chooser.has_resident()) {
    return InvalidArgument("the resident path was asked for, but field '",
                           steps.spec[0].name, "' cannot take it, because ",
                           routes[0].reason, "; use the path auto or staged");
  }
  return routes;
}

}  // namespace mirrorfeed::internal
