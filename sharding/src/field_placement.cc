#include "sharding/interface/field_placement.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

struct Ancestor {
  bool operator==(const Ancestor&) const = default;

  const Node* node;
  std::string field;
};
using Ancestry = std::vector<Ancestor>;

// The field, and then those that it is made from.
Ancestry AncestryOf(const Node& root, const std::string& field) {
  Ancestry line = {{&root, field}};
  while (true) {
    const Node& node = *line.back().node;
    std::string origin = node.stage()->OriginOf(node, line.back().field);
    const NodePtr example = node.inner_example();
    const std::vector<NodePtr> inputs =
        example != nullptr ? std::vector{example} : node.inputs();
    const auto input = std::ranges::find_if(inputs, [&](const NodePtr& each) {
      return FindField(each->properties().spec, origin).ok();
    });
    if (input == inputs.end()) return line;
    line.push_back({input->get(), std::move(origin)});
  }
}

absl::StatusOr<Placement> ParsePlacement(const std::string& text) {
  if (text.find('{') != std::string::npos) {
    MF_ASSIGN_OR_RETURN(const OpSharding sharding, OpSharding::Parse(text));
    return Placement{.sharding = sharding.ToWire()};
  }
  return Placement{.requested_device = text};
}

// The nearest of its ancestors that is named. A name that a delivered field has
// means that field, not an earlier one that has been renamed since.
std::string NearestNamed(const Ancestry& line, const std::vector<Ancestry>& all,
                         const std::map<std::string, Placement>& placements) {
  for (const Ancestor& ancestor : line) {
    if (!placements.contains(ancestor.field)) continue;
    const auto namesake =
        std::ranges::find(all, ancestor.field,
                          [](const Ancestry& each) { return each[0].field; });
    if (namesake == all.end() || std::ranges::count(*namesake, ancestor) > 0)
      return ancestor.field;
  }
  return placements.contains("*") ? "*" : "";
}

}  // namespace

absl::StatusOr<std::vector<FieldSharding>> PlaceFields(
    const Node& root, const std::map<std::string, std::string>& given,
    int64_t cores, std::vector<std::string>& warnings) {
  const ElementSpec& spec = root.properties().spec;
  std::vector<FieldSharding> fields(spec.size());
  if (given.empty()) return fields;
  std::vector<Ancestry> lines;
  std::vector<std::string> known = {"*"};
  for (const FieldSpec& field : spec) {
    for (const Ancestor& ancestor :
         lines.emplace_back(AncestryOf(root, field.name))) {
      if (std::ranges::count(known, ancestor.field) == 0)
        known.push_back(ancestor.field);
    }
  }
  std::map<std::string, Placement> placements;
  for (const auto& [name, text] : given) {
    if (std::ranges::count(known, name) == 0)
      return UnknownName("field", name, known);
    MF_ASSIGN_OR_RETURN(placements[name], Annotate(name, ParsePlacement(text)));
    MF_ASSIGN_OR_RETURN(
        const auto sharding,
        Annotate(name, ParseShardingFromDevice(placements[name], cores)));
    if (!sharding)
      warnings.push_back(
          Concat("'", text, "' names no core, so ", name,
                 " is replicated; write /device:REPLICATED_CORE:N"));
  }
  for (size_t field = 0; field < spec.size(); ++field) {
    auto& [sharding, source] = fields[field];
    source = NearestNamed(lines[field], lines, placements);
    if (!placements.contains(source)) continue;
    Placement own;
    CopyPlacement(placements[source], own);
    sharding = ParseShardingFromDevice(own, cores)->value_or(OpSharding());
    if (source != "*" || sharding.kind() != OpSharding::Kind::kTuple) continue;
    if (sharding.leaves().size() != spec.size()) {
      return InvalidArgument(sharding.ToString(), " has ",
                             sharding.leaves().size(),
                             " leaves, but needs one for each of {", spec, "}");
    }
    sharding = OpSharding(sharding.leaves()[field]);
  }
  return fields;
}

OpSharding FitToRank(const OpSharding& sharding, size_t rank) {
  if (sharding.kind() != OpSharding::Kind::kTiled) return sharding;
  const OpSharding::Grid& grid = sharding.grid();
  std::vector<int64_t> tiles(
      grid.tiles.begin(),
      grid.tiles.end() - (grid.replicates_last_axis ? 1 : 0));
  if (tiles.size() == rank) return sharding;
  tiles.resize(rank, 1);
  tiles.push_back(std::ssize(grid.cores) / Shape(tiles).value_count());
  return *OpSharding::Tiled({.tiles = std::move(tiles),
                             .cores = grid.cores,
                             .replicates_last_axis = true});
}

}  // namespace mirrorfeed::internal
