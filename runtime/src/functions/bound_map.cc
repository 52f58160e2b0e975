#include "runtime/interface/functions/bound_map.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/failed_table.h"
#include "runtime/src/executor/call_limit.h"
#include "runtime/src/functions/any_shape.h"
#include "runtime/src/tables/selected_table.h"

namespace mirrorfeed::internal {
namespace {

// `map` has its label, input and the fields to read.
absl::StatusOr<std::shared_ptr<const BoundMap>> Complete(BoundMap map,
                                                         const Binder& bind) {
  const ElementSpec& input = map.input->spec();
  const ElementSpec read(input.data() + map.first,
                         input.data() + map.first + map.reads);
  MF_ASSIGN_OR_RETURN(map.binding, BindAnyShape(bind, read));
  map.results = Layout::Make(map.binding.output);
  map.output = Layout::Make(map.Replace(input, map.binding.output));
  MF_RETURN_IF_ERROR(ValidateSpec(map.output->spec()));
  map.absorbs = IsIndirect(input) && !IsIndirect(map.output->spec());

  if (map.binding.row_wise && SharedFirstDim(input).ok()) {
    MF_ASSIGN_OR_RETURN(
        map.for_rows,
        Complete({.label = map.label,
                  .meter = map.meter,
                  .input = Layout::Make(RowSpec(input)),
                  .first = map.first,
                  .reads = map.reads,
                  .is_vectorized = map.is_vectorized,
                  .is_costly = map.is_costly,
                  .limit = map.limit},
                 map.binding.bind_rows ? map.binding.bind_rows : bind));
  }
  return std::make_shared<const BoundMap>(std::move(map));
}

// Makes the fields with those names neighbours, where the earliest of them is.
absl::Status GatherFields(const std::vector<std::string>& names,
                          BoundMap& map) {
  const ElementSpec& spec = map.input->spec();
  std::vector<size_t> named;
  for (const std::string& name : names) {
    MF_ASSIGN_OR_RETURN(const size_t field, FindField(spec, name));
    if (std::ranges::count(named, field) > 0)
      return InvalidArgument("field '", name, "' is named twice");
    named.push_back(field);
  }
  map.first = std::ranges::min(named);
  map.reads = named.size();
  std::vector<size_t> order;
  for (size_t field = 0; field < spec.size(); ++field) {
    if (field == map.first)
      order.insert(order.end(), named.begin(), named.end());
    if (std::ranges::count(named, field) == 0) order.push_back(field);
  }
  if (std::ranges::is_sorted(order)) return absl::OkStatus();
  map.input = Layout::Make(Selected(order, spec));
  map.order = std::move(order);
  return absl::OkStatus();
}

// A map that only puts the fields back in the order that `before` has them.
std::shared_ptr<const BoundMap> InOrderOf(const ElementSpec& before,
                                          const BoundMap& map) {
  BoundMap back = {.label = map.label, .results = Layout::Make({})};
  for (const FieldSpec& field : before) {
    if (const auto place = FindField(map.output->spec(), field.name);
        place.ok())
      back.order.push_back(*place);
  }
  back.input = back.output =
      Layout::Make(Selected(back.order, map.output->spec()));
  return std::make_shared<const BoundMap>(std::move(back));
}

// `map` starts at the field that the function is given.
absl::StatusOr<MapChain> BindWithCompanions(const FunctionDef& function,
                                            BoundMap map) {
  const LayoutPtr before = map.input;
  std::vector<std::string> names;
  for (size_t i = 0; i <= function.key_count(); ++i)
    names.push_back(before->spec()[map.first + i].name);
  names.insert(names.end(), function.companions.begin(),
               function.companions.end());
  MF_RETURN_IF_ERROR(GatherFields(names, map));
  MF_ASSIGN_OR_RETURN(auto bound, Complete(std::move(map), function.bind));
  if (bound->order.empty()) return MapChain{bound};
  return MapChain{bound, InOrderOf(before->spec(), *bound)};
}

}  // namespace

absl::Status BoundMap::Run(const Call& call) const {
  std::optional<CallLimit::Permit> permit;
  if (limit != nullptr) permit.emplace(*limit);
  const absl::Status status =
      CatchExceptions([&] { return binding.run(call); });
  return status.ok() ? status : Annotate(label, status);
}

absl::StatusOr<MapChain> BindMap(const FunctionDef& function,
                                 const std::optional<std::string>& field,
                                 LayoutPtr input, const std::string& label,
                                 bool is_vectorized, Meter meter,
                                 const std::shared_ptr<CallLimit>& limit) {
  BoundMap map = {.label = label,
                  .meter = meter,
                  .input = std::move(input),
                  .is_vectorized = is_vectorized,
                  .is_costly = function.costly || function.is_users,
                  .limit = limit};
  size_t end = map.input->field_count();
  if (!function.fields.empty()) {
    if (field)
      return InvalidArgument("it names its own fields, and takes no `field`");
    MF_RETURN_IF_ERROR(GatherFields(function.fields, map));
    end = map.first + map.reads;
  } else if (const std::optional<std::string>& name =
                 function.FieldFor(field, end - function.key_count())) {
    MF_ASSIGN_OR_RETURN(map.first, FindField(map.input->spec(), *name));
    end = map.first + 1 + function.key_count();
  }
  if (!function.companions.empty())
    return BindWithCompanions(function, std::move(map));
  map.reads = function.per_field ? 1 : end - map.first;
  MapChain chain;
  for (; map.first < end; map.first += map.reads) {
    MF_ASSIGN_OR_RETURN(chain.emplace_back(), Complete(map, function.bind));
    map.input = chain.back()->output;
  }
  return chain;
}

absl::StatusOr<size_t> KeyPlace(const FunctionDef& function,
                                const std::optional<std::string>& named,
                                const ElementSpec& input) {
  const std::optional<std::string>& field =
      function.FieldFor(named, input.size());
  if (!field) return input.size();
  MF_ASSIGN_OR_RETURN(const size_t given, FindField(input, *field));
  return given + 1;
}

const absl::StatusOr<MapChain>& CachedBinder::Bind(const Table& table) {
  if (absl::Status failure = FailureOf(table); !failure.ok()) {
    layout_ = nullptr;
    chain_ = std::move(failure);
  } else if (layout_ == nullptr || *layout_ != table.layout()) {
    layout_ = table.shared_layout();
    chain_ = Annotate(label_, BindMap(function_, field_, layout_, label_,
                                      is_vectorized_, meter_, limit_));
  }
  return chain_;
}

}  // namespace mirrorfeed::internal
