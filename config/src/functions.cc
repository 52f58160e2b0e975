// The `map` and `filter` stages of pipeline files, and the functions that they
// can name.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/src/errors.h"
#include "config/src/catalog.h"
#include "config/src/sections.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal::config {
namespace {

using std::optional;

const std::vector<Entry<Function>>& BuiltInFunctions() {
  static const auto& catalog = *new std::vector<Entry<Function>>{
      {"identity", {}, fn::Identity},
      {"add", {"value"}, fn::Add},
      {"multiply", {"value"}, fn::Multiply},
      {"cast", {"dtype"}, fn::Cast},
      {"normalize",
       {"mean", "std", "dtype"},
       [](const std::vector<double>& mean, const std::vector<double>& deviation,
          optional<DType> dtype) {
         return fn::Normalize(mean, deviation, dtype.value_or(DType::kFloat32));
       }},
      {"reshape", {"shape"}, fn::Reshape},
      {"transpose", {"perm"}, fn::Transpose},
      {"one_hot", {"depth"}, fn::OneHot},
      {"assert_greater", {"value"}, fn::AssertGreater},
      {"stateful_random", {"minval", "maxval", "seed"}, fn::StatefulRandom},
      {"slice",
       {"start", "stop", "step", "axis"},
       [](optional<int64_t> start, optional<int64_t> stop,
          optional<int64_t> step, optional<int64_t> axis) {
         return fn::Slice(
             {axis.value_or(0), start.value_or(0), stop, step.value_or(1)});
       }},
      {"log1p", {}, fn::Log1p},
      {"arange", {}, fn::Arange},
      {"decode_raw", {"dtype", "shape"}, fn::DecodeRaw},
      {"read_file",
       [](const Node& node) { return fn::ReadFile(FolderOf(node)); }},
      {"parse_example",
       {"features"},
       [](const Named<Feature>& features) {
         return fn::ParseExample(features);
       }},
      {"decode_image",
       {"channels", "exif_orientation", "reduced_scale", "decoder"},
       [](optional<int64_t> channels, optional<bool> upright,
          optional<bool> reduced, optional<ImageDecoder> decoder) {
         return fn::DecodeImage({channels.value_or(3), upright.value_or(false),
                                 reduced.value_or(false),
                                 decoder.value_or(ImageDecoder::kCpu)});
       }},
      {"resize",
       {"size", "shorter_side", "antialias"},
       [](optional<ImageSize> size, optional<int64_t> side,
          optional<bool> antialias) -> absl::StatusOr<Function> {
         if (size.has_value() == side.has_value())
           return InvalidArgument(
               "resize needs either 'size' or 'shorter_side'");
         const fn::ResizeOptions options = {antialias.value_or(true)};
         return size ? fn::Resize(*size, options)
                     : fn::ResizeShorterSide(*side, options);
       }},
      {"center_crop", {"size"}, fn::CenterCrop},
      {"random_crop",
       {"size", "seed"},
       [](ImageSize size, optional<int64_t> seed) {
         return fn::RandomCrop(size, {seed});
       }},
      {"random_resized_crop",
       {"size", "scale", "ratio", "antialias", "seed"},
       [](ImageSize size, optional<std::array<double, 2>> scale,
          optional<std::array<double, 2>> ratio, optional<bool> antialias,
          optional<int64_t> seed) {
         const fn::RandomResizedCropOptions usual;
         return fn::RandomResizedCrop(
             size, {scale.value_or(usual.scale), ratio.value_or(usual.ratio),
                    antialias.value_or(true), seed});
       }},
      {"random_flip",
       {"probability", "seed"},
       [](optional<double> probability, optional<int64_t> seed) {
         return fn::RandomFlip({probability.value_or(0.5), seed});
       }},
      {"greater", {"value"}, fn::Greater},
      {"less", {"value"}, fn::Less},
      {"equal", {"value"}, fn::Equal},
      {"mod_equal", {"divisor", "remainder"}, fn::ModEqual},
  };
  return catalog;
}

// The program's own hide built-in ones.
absl::StatusOr<Entry<Function>> FindFunction(const Node& fn,
                                             const LoadOptions& options) {
  std::string name;
  MF_RETURN_IF_ERROR(Read(fn, name));
  if (const auto own = options.functions.find(name);
      own != options.functions.end()) {
    return Entry<Function>(
        name, [own](const Node& /*arguments*/) { return own->second; });
  }
  if (const auto* built_in = Lookup(BuiltInFunctions(), name)) return *built_in;
  std::vector<std::string> names = NamesOf(BuiltInFunctions());
  for (const auto& own : options.functions) names.push_back(own.first);
  return fn.At(UnknownName("function", name, names));
}

// Moves the entries that have one of `names` to a mapping of their own.
Node Extract(Node& map, const std::vector<std::string>& names) {
  Node extracted = {Node::Kind::kMap, map.place, map.key};
  std::vector<Node> kept;
  for (Node& entry : map.children) {
    const bool is_named = std::ranges::count(names, entry.key) > 0;
    (is_named ? extracted.children : kept).push_back(std::move(entry));
  }
  map.children = std::move(kept);
  return extracted;
}

// The stage's arguments and its function's share one mapping. Reads those of
// `stage_keys` into `out`, and returns the function.
template <typename... Types>
absl::StatusOr<Function> ReadCall(const Node& node, const LoadOptions& options,
                                  std::vector<std::string> stage_keys,
                                  Types&... out) {
  const Node* const fn = node.is_scalar() ? &node : node.Find("fn");
  if (fn == nullptr) return node.Mistake(node.key, " needs 'fn'");
  MF_ASSIGN_OR_RETURN(const Entry<Function> entry, FindFunction(*fn, options));
  stage_keys.insert(stage_keys.begin(), "fn");
  std::vector<std::string> all_keys = stage_keys;
  std::ranges::copy(entry.parameters(), std::back_inserter(all_keys));
  MF_RETURN_IF_ERROR(MatchArguments(node, all_keys).status());

  Node stage_arguments = node;
  Node function_arguments = Extract(stage_arguments, entry.parameters());
  MF_RETURN_IF_ERROR(ReadArguments(stage_arguments, stage_keys,
                                   function_arguments.key, out...));
  return entry.Build(function_arguments);
}

}  // namespace

absl::StatusOr<Dataset> ReadMap(const Input& input, const Node& node) {
  MapOptions map;
  optional<AutoOr<kAuto>> calls;
  optional<bool> deterministic;
  MF_ASSIGN_OR_RETURN(const Function function,
                      ReadCall(node, input.options,
                               {"field", "num_parallel_calls", "deterministic"},
                               map.field, calls, deterministic));
  if (calls) map.num_parallel_calls = calls->value;
  map.deterministic = deterministic.value_or(true);
  return input.Map(function, map);
}

absl::Status Read(const Node& node, std::vector<ReplicaFunction>& out) {
  for (const Node& item :
       node.is_list() ? std::span(node.children) : std::span(&node, 1)) {
    optional<std::string> field;
    MF_ASSIGN_OR_RETURN(Function function,
                        ReadCall(item, {}, {"field"}, field));
    out.push_back({std::move(function), std::move(field)});
  }
  return absl::OkStatus();
}

absl::StatusOr<Dataset> ReadFilter(const Input& input, const Node& node) {
  FilterOptions filter;
  MF_ASSIGN_OR_RETURN(const Function predicate,
                      ReadCall(node, input.options, {"field"}, filter.field));
  return input.Filter(predicate, filter);
}

}  // namespace mirrorfeed::internal::config
