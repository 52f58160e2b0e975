// The sources and stages of pipeline files.

#include <optional>
#include <utility>

#include "config/src/catalog.h"
#include "config/src/sections.h"

namespace mirrorfeed::internal::config {
namespace {

using std::optional;

// What comes before a stage.
struct Input : Dataset {
  const LoadOptions& options;
};

absl::StatusOr<Dataset> ReadTensorSlices(const Node& node) {
  if (!node.is_map()) return node.MustBe("a mapping of field names to arrays");
  std::vector<std::pair<std::string, Tensor>> fields;
  for (const Node& field : node.children) {
    MF_ASSIGN_OR_RETURN(Tensor array, ReadArray(field));
    fields.emplace_back(field.key, std::move(array));
  }
  return FromTensorSlices(std::move(fields));
}

const std::vector<Entry<Dataset>>& Sources() {
  static const auto& catalog = *new std::vector<Entry<Dataset>>{
      {"range",
       {"stop", "start", "step"},
       [](int64_t stop, optional<int64_t> start, optional<int64_t> step) {
         return Range(start.value_or(0), stop, step.value_or(1));
       }},
      {"from_tensor_slices", ReadTensorSlices},
  };
  return catalog;
}

const std::vector<Entry<Dataset, Input>>& Stages() {
  static const auto& catalog = *new std::vector<Entry<Dataset, Input>>{
      {"batch",
       {"batch_size", "drop_remainder"},
       [](const Input& in, int64_t size, optional<bool> drop) {
         return in.Batch(size, {.drop_remainder = drop.value_or(false)});
       }},
      {"unbatch", {}, [](const Input& in) { return in.Unbatch(); }},
      {"shuffle",
       {"buffer_size", "seed", "reshuffle_each_iteration"},
       [](const Input& in, int64_t size, optional<int64_t> seed,
          optional<bool> reshuffle) {
         return in.Shuffle(size, {seed, reshuffle.value_or(true)});
       }},
      {"global_shuffle",
       {"seed", "reshuffle_each_iteration"},
       [](const Input& in, optional<int64_t> seed, optional<bool> reshuffle) {
         return in.GlobalShuffle({seed, reshuffle.value_or(true)});
       }},
      {"shard",
       {"num_shards", "index"},
       [](const Input& in, int64_t shards, int64_t index) {
         return in.Shard(shards, index);
       }},
      {"take",
       {"count"},
       [](const Input& in, int64_t count) { return in.Take(count); }},
      {"skip",
       {"count"},
       [](const Input& in, int64_t count) { return in.Skip(count); }},
      {"repeat",
       {"count"},
       [](const Input& in, optional<int64_t> count) {
         return in.Repeat(count.value_or(-1));
       }},
      {"prefetch",
       {"buffer_size"},
       [](const Input& in, optional<AutoOr<kAuto>> size) {
         return in.Prefetch(size ? size->value : kAuto);
       }},
      {"map", [](const Input& in,
                 const Node& node) { return ReadMap(node, in, in.options); }},
  };
  return catalog;
}

// The arguments of an item of the list, under the stage's name.
absl::StatusOr<Node> AsCall(const Node& item) {
  if (item.is_scalar()) return Node{.place = item.place, .key = item.text};
  if (!item.is_map() || item.children.empty()) {
    return item.Mistake("a stage is a name, or a name with its arguments");
  }
  if (item.children.size() > 1) {
    const Node& second = item.children[1];
    return second.Mistake("'", second.key, "' stands beside '",
                          item.children[0].key,
                          "'; indent it further if it is an argument, or start "
                          "it with '-' if it is a stage");
  }
  return item.children[0];
}

absl::StatusOr<Dataset> ReadSource(const Node& call) {
  if (const auto* source = Lookup(Sources(), call.key)) {
    return source->Build(call);
  }
  if (Lookup(Stages(), call.key) != nullptr) {
    return call.Mistake(
        "a pipeline starts with a source, such as range or "
        "from_tensor_slices, and '",
        call.key, "' is a stage");
  }
  return call.At(UnknownName("source", call.key, NamesOf(Sources())));
}

absl::StatusOr<Dataset> ReadStage(const Node& call, const Input& input) {
  if (const auto* stage = Lookup(Stages(), call.key)) {
    return stage->Build(input, call);
  }
  if (Lookup(Sources(), call.key) != nullptr) {
    return call.Mistake("'", call.key,
                        "' is a source, and can only come first");
  }
  return call.At(UnknownName("stage", call.key, NamesOf(Stages())));
}

}  // namespace

absl::StatusOr<Dataset> ReadPipeline(const Node& node,
                                     const LoadOptions& options) {
  if (!node.is_list() || node.children.empty()) {
    return node.MustBe("a list of a source and its stages");
  }
  optional<Dataset> data;
  for (const Node& item : node.children) {
    MF_ASSIGN_OR_RETURN(const Node call, AsCall(item));
    MF_ASSIGN_OR_RETURN(
        data, data ? ReadStage(call, {*data, options}) : ReadSource(call));
    MF_RETURN_IF_ERROR(call.At(data->status()));
  }
  return *data;
}

}  // namespace mirrorfeed::internal::config
