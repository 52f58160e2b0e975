#include "strategy/src/paths/replica_functions.h"

#include <optional>
#include <string>

#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/specs.h"

namespace mirrorfeed::internal {

absl::StatusOr<MapChain> ReplicaFunctions::Bind(const FieldSpec& share) const {
  MapChain maps;
  for (const auto& function : functions_) {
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

absl::StatusOr<FieldSpec> ReplicaFunctions::ResultFor(
    const FieldSpec& share) const {
  MF_ASSIGN_OR_RETURN(const MapChain maps, Bind(share));
  return maps.empty() ? share : maps.back()->output->spec()[0];
}

}  // namespace mirrorfeed::internal
