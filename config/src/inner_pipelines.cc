// The stages of pipeline files that have an inner pipeline.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "config/interface/bindings.h"
#include "config/src/sections.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/seed.h"

namespace mirrorfeed::internal::config {
namespace {

using std::optional;
using TextOfField =
    absl::FunctionRef<absl::StatusOr<std::string>(const FieldSpec&)>;

// Each level builds those within it a few times, to learn their specs.
constexpr int kDeepestNesting = 8;

bool HasInnerPipeline(const Node& node) {
  return node.key == "interleave" || node.key == "flat_map";
}

int NestingOf(const Node& node) {
  int deepest = 0;
  for (const Node& child : node.children) {
    deepest = std::max(
        deepest,
        NestingOf(child) + (node.is_map() && HasInnerPipeline(child) ? 1 : 0));
  }
  return deepest;
}

// ${NAME} is the environment's.
bool IsVariable(std::string_view text) {
  return text.starts_with('$') && !text.starts_with("${");
}

// Replaces each `$name` that stands for a field of `outer`. Those of a pipeline
// further in stand for the fields of its own outer elements.
absl::Status Substitute(const ElementSpec& outer, TextOfField text_of,
                        Node& node) {
  for (const FieldSpec& field : outer) {
    if (IsVariable(node.text) ||
        node.text.find("$" + field.name) == std::string::npos)
      continue;
    return node.Mistake("$", field.name,
                        " must be the whole of an argument, not a part of '",
                        Printable(node.text), "'");
  }
  if (node.is_scalar() && IsVariable(node.text)) {
    MF_ASSIGN_OR_RETURN(const size_t field,
                        node.At(FindField(outer, node.text.substr(1))));
    if (!outer[field].shape.empty())
      return node.Mistake(node.text, " must be a scalar, but is ",
                          outer[field]);
    node.variable = node.text;
    MF_ASSIGN_OR_RETURN(node.text, node.At(text_of(outer[field])));
  }
  for (Node& child : node.children) {
    if (node.is_map() && HasInnerPipeline(child) && child.is_list()) continue;
    if (node.is_map() && HasInnerPipeline(node) && child.key == "pipeline")
      continue;
    MF_RETURN_IF_ERROR(Substitute(outer, text_of, child));
  }
  return absl::OkStatus();
}

template <typename Wide>
absl::StatusOr<Wide> ScalarAs(const TensorView& scalar) {
  const Tensor tensor =
      Tensor::Wrap(scalar.dtype(), {},
                   std::span(scalar.bytes(), scalar.byte_size()), nullptr);
  MF_ASSIGN_OR_RETURN(const Tensor wide, tensor.Cast(DTypeOf<Wide>()));
  return *wide.data<Wide>();
}

absl::StatusOr<std::string> TextOf(const TensorView& scalar) {
  if (scalar.dtype() == DType::kString)
    return std::string(*scalar.data<std::string_view>());
  if (scalar.dtype() == DType::kUInt64)
    return std::to_string(*scalar.data<uint64_t>());
  if (scalar.dtype() < DType::kFloat16) {
    MF_ASSIGN_OR_RETURN(const int64_t whole, ScalarAs<int64_t>(scalar));
    return std::to_string(whole);
  }
  MF_ASSIGN_OR_RETURN(const double real, ScalarAs<double>(scalar));
  return absl::StrFormat("%.17g", real);
}

// An inner pipeline as it was written. It lives as long as the dataset.
struct InnerText {
  Dataset Build(TextOfField text_of) const {
    Node filled = pipeline;
    if (absl::Status status = Substitute(outer, text_of, filled); !status.ok())
      return Dataset(std::move(status));
    const absl::StatusOr<Dataset> data = ReadPipeline(filled, options);
    return data.ok() ? *data : Dataset(data.status());
  }

  // With stand-ins for the outer element's values, so that no data is read.
  Dataset BuildExample() const {
    const SeedScope derived_seeds({});  // As those of the real ones are.
    const auto with = [this](const char* number) {
      return Build([number](const FieldSpec& field) {
        return field.dtype == DType::kString ? "$" + field.name
                                             : std::string(number);
      });
    };
    const Dataset one = with("1");
    const Dataset two = with("2");
    if (!one.status().ok() || !two.status().ok())
      return one.status().ok() ? one : two;
    // A dimension that follows a value is then unknown.
    return one.element_spec() == two.element_spec() ? one
                                                    : one.Concatenate(two);
  }

  Node pipeline;
  ElementSpec outer;
  LoadOptions options;
};

// `apply(make, example)` adds the stage.
template <typename Apply>
absl::StatusOr<Dataset> WithInner(const Input& input, const Node& pipeline,
                                  Apply apply) {
  if (const auto* const callable = pipeline.object_as<InnerCallable>())
    return apply(callable->make, callable->example);
  if (NestingOf(pipeline) >= kDeepestNesting)
    return pipeline.Mistake("inner pipelines nest at most ", kDeepestNesting,
                            " deep");
  const auto inner = std::make_shared<const InnerText>(
      InnerText{pipeline, input.element_spec(), input.options});
  const InnerPipeline make = [inner](const ElementView& outer) {
    return inner->Build(
        [&outer](const FieldSpec& field) { return TextOf(outer[field.name]); });
  };
  const Dataset example = inner->BuildExample();
  if (example.status().ok()) return apply(make, example);
  // It may need real values, such as the path of an array.
  Dataset probed = apply(make, std::nullopt);
  if (!probed.status().ok() && absl::IsInvalidArgument(example.status()))
    return example.status();
  return probed;
}

// Open files are always read in parallel, whatever `calls` is.
absl::StatusOr<Dataset> ReadInterleave(const Input& input,
                                       PipelineNode pipeline, int64_t cycle,
                                       optional<int64_t> block,
                                       optional<int64_t> seed,
                                       optional<AutoOr<1>> /*calls*/,
                                       optional<bool> deterministic) {
  return WithInner(
      input, *pipeline.node,
      [&](const InnerPipeline& make, const optional<Dataset>& example) {
        return input.Interleave(make, {cycle, block.value_or(1), example, seed,
                                       deterministic.value_or(true)});
      });
}

absl::StatusOr<Dataset> ReadFlatMap(const Input& input, PipelineNode pipeline,
                                    optional<int64_t> seed) {
  return WithInner(
      input, *pipeline.node,
      [&](const InnerPipeline& make, const optional<Dataset>& example) {
        return input.FlatMap(make, {example, seed});
      });
}

}  // namespace

StageEntry InterleaveEntry() {
  return {"interleave",
          "Builds an inner `pipeline` for each element, and reads "
          "`cycle_length` of them in parallel. It takes `block_length` "
          "(default 1) elements from each in turn, always in tf.data's order. "
          "Inner stages with no seed derive theirs from `seed`.",
          {"pipeline", "cycle_length", "block_length", "seed",
           "num_parallel_calls", "deterministic"},
          ReadInterleave};
}

StageEntry FlatMapEntry() {
  return {"flat_map",
          "Builds an inner `pipeline` for each element, and reads those one "
          "after another. Inner stages with no seed derive theirs from `seed`.",
          {"pipeline", "seed"},
          ReadFlatMap};
}

}  // namespace mirrorfeed::internal::config
