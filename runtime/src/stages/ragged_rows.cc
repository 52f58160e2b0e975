#include "runtime/src/stages/ragged_rows.h"

#include <cstddef>
#include <cstring>
#include <optional>

#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/bound_map.h"
#include "runtime/interface/tables/dynamic_tensor.h"
#include "runtime/interface/tables/specs.h"
#include "runtime/src/functions/map_table.h"

namespace mirrorfeed::internal {
namespace {

// Gives elements whose shapes are known the layout of `dynamic`.
Binding BindToDynamic(const ElementSpec& input, const ElementSpec& dynamic) {
  return {
      .output = dynamic,
      .run = [from = Layout::Make(input), dynamic](const Call& call) {
        for (size_t field = 0; field < dynamic.size(); ++field) {
          const int64_t bytes = from->bytes(field);
          if (!IsDynamic(dynamic[field].shape)) {
            std::memcpy(call.out[field], call.in[field], call.count * bytes);
            continue;
          }
          for (int64_t i = 0; i < call.count; ++i) {
            const DynamicTensor tensor = AsDynamicTensors(call.out[field])[i] =
                DynamicTensor::Make(dynamic[field].dtype,
                                    from->spec()[field].shape, call.arena);
            std::memcpy(tensor.bytes(), call.in[field] + i * bytes, bytes);
          }
        }
        return absl::OkStatus();
      }};
}

}  // namespace

absl::StatusOr<Properties> RaggedRows::Infer(Properties members) {
  if (HasRagged(members.spec))
    return InvalidArgument("its elements are ragged batches already");
  MF_ASSIGN_OR_RETURN(members.spec, RaggedSpec(members.spec, 1));
  for (FieldSpec& field : members.spec) field.shape = field.shape.Row();
  members.largest = members.spec;
  if (HasRagged(members.spec)) members.provenance.reset();
  return members;
}

RaggedRows::RaggedRows(const Node& node)
    : node_(node),
      spec_(node.inputs()[0]->properties().spec),
      to_dynamic_{.bind = [dynamic = spec_](const ElementSpec& input) {
        return BindToDynamic(input, dynamic);
      }} {}

Block RaggedRows::AsDynamic(const Block& members) const {
  Block dynamic;
  dynamic.AppendThrough(members, [this](const TablePtr& table) {
    if (table->layout().spec() == spec_) return table;
    return MakeMapTable(BindMap(to_dynamic_, std::nullopt,
                                table->shared_layout(), node_.label())
                            ->front(),
                        table);
  });
  return dynamic;
}

LayoutPtr RaggedRows::BatchLayout(int64_t rows) const {
  return Layout::Make(*RaggedSpec(spec_, rows));
}

}  // namespace mirrorfeed::internal
