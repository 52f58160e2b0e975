// The arguments of pipeline files that describe a field.

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "config/src/catalog.h"
#include "config/src/sections.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal::config {
namespace {

using std::optional;

Entry<FieldSpec> FieldSpecEntry() {
  return {"field",
          "A field's dtype and shape.",
          {"dtype", "shape"},
          [](DType dtype, const optional<Shape>& shape) {
            return FieldSpec{.dtype = dtype, .shape = shape.value_or(Shape())};
          }};
}

Entry<Feature> FeatureEntry() {
  return {"feature",
          "A feature of a tf.train.Example.",
          {"dtype", "shape", "default"},
          [](DType dtype, const optional<Shape>& shape,
             optional<ValuesNode> values) -> absl::StatusOr<Feature> {
            Feature feature = {.dtype = dtype,
                               .shape = shape.value_or(Shape())};
            if (!values) return feature;
            MF_ASSIGN_OR_RETURN(feature.default_value,
                                ReadValues(*values->node, dtype));
            return feature;
          }};
}

// Its default stays text until the column's type is known.
Entry<Column> ColumnEntry() {
  return {"column",
          "A field, and the column that it is read from.",
          {"dtype", "shape", "from", "default"},
          [](optional<DType> dtype, const optional<Shape>& shape,
             const optional<std::string>& from,
             optional<ValuesNode> values) -> absl::StatusOr<Column> {
            Column column = {.dtype = dtype, .shape = shape, .from = from};
            if (!values) return column;
            MF_ASSIGN_OR_RETURN(const Tensor texts,
                                ReadValues(*values->node, DType::kString));
            std::vector<ColumnValue> list;
            for (const std::string_view text : texts.values<std::string_view>())
              list.emplace_back(std::string(text));
            if (texts.shape().empty()) {
              column.default_value = list[0];
            } else {
              column.default_list = std::move(list);
            }
            return column;
          }};
}

template <typename Field>
absl::Status ReadField(const Entry<Field>& entry, const Node& node,
                       Field& out) {
  MF_ASSIGN_OR_RETURN(out, entry.Build(node));
  out.name = node.key;
  return absl::OkStatus();
}

}  // namespace

absl::Status Read(const Node& node, FieldSpec& out) {
  return ReadField(FieldSpecEntry(), node, out);
}
Form FormOf(As<FieldSpec> /*type*/) { return FieldSpecEntry().form(); }

absl::Status Read(const Node& node, RecordLayout& out) {
  Named<FieldSpec> fields;
  if (!node.is_list()) MF_RETURN_IF_ERROR(Read(node, fields));
  for (size_t i = 0; node.is_list() && i < node.children.size(); ++i) {
    const Node& item = node.children[i];
    if (!item.is_map() || item.children.size() != 1)
      return item.Mistake("each item of ", node.key,
                          " must be one field, such as {label: uint8}");
    MF_RETURN_IF_ERROR(Read(item, fields));
  }
  out.assign(fields.begin(), fields.end());
  return absl::OkStatus();
}

Form FormOf(As<RecordLayout> /*type*/) {
  const Form fields = FormOf(As<Named<FieldSpec>>());
  Form one = fields;
  one["minProperties"] = one["maxProperties"] = 1;
  return AnyOf({fields, ListOf(one)});
}

absl::Status Read(const Node& node, Feature& out) {
  return ReadField(FeatureEntry(), node, out);
}
Form FormOf(As<Feature> /*type*/) { return FeatureEntry().form(); }

absl::Status Read(const Node& node, ColumnList& out) {
  if (node.is_map()) {
    for (const Node& entry : node.children)
      MF_RETURN_IF_ERROR(ReadField(ColumnEntry(), entry, out.emplace_back()));
  } else {
    std::vector<std::string> names;
    MF_RETURN_IF_ERROR(Read(node, names));
    for (std::string& name : names) out.push_back({std::move(name)});
  }
  return out.empty() ? node.MustBe("at least one column") : absl::OkStatus();
}

Form FormOf(As<ColumnList> /*type*/) {
  return AnyOf({FormOf(As<std::vector<std::string>>()),
                MappingOf(ColumnEntry().form())});
}

absl::Status Read(const Node& node, HeaderOrNames& out) {
  if (node.is_list())
    return Read(node, out.value.emplace<std::vector<std::string>>());
  if (Read(node, out.value.emplace<bool>()).ok()) return absl::OkStatus();
  return node.MustBe("true, false or a list of names");
}

Form FormOf(As<HeaderOrNames> /*type*/) {
  return AnyOf({FormOf(As<bool>()), ListOf(FormOf(As<std::string>()))});
}

}  // namespace mirrorfeed::internal::config
