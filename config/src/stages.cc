// The stages of pipeline files.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "config/src/sections.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal::config {
namespace {

using std::optional;

StageEntry NumberedShard() {
  return {"shard",
          {"num_shards", "index"},
          [](const Input& in, int64_t shards, int64_t index) {
            return in.Shard(shards, index);
          }};
}

}  // namespace

const std::vector<StageEntry>& Stages() {
  static const auto& catalog = *new std::vector<StageEntry>{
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
         return in.Shuffle(size, {seed, reshuffle});
       }},
      {"global_shuffle",
       {"seed", "reshuffle_each_iteration"},
       [](const Input& in, optional<int64_t> seed, optional<bool> reshuffle) {
         return in.GlobalShuffle({seed, reshuffle});
       }},
      {"split",
       {"parts", "take", "by"},
       [](const Input& in, const std::map<std::string, double>& parts,
          const std::string& take, const optional<std::string>& by) {
         return in.Split(parts, take, {by});
       }},
      {"shard",
       [](const Input& in, const Node& node) -> absl::StatusOr<Dataset> {
         if (node.text == "hint") return in.ShardHint();
         return NumberedShard().Build(in, node);
       },
       [] { return AnyOf({NumberedShard().form(), OneOfNames({"hint"})}); }},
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

      MapEntry(),
      FilterEntry(),
      InterleaveEntry(),
      FlatMapEntry(),
      PaddedBatchEntry(),
      BucketByLengthEntry(),
      {"ragged_batch",
       {"batch_size", "drop_remainder"},
       [](const Input& in, int64_t size, optional<bool> drop) {
         return in.RaggedBatch(size, {.drop_remainder = drop.value_or(false)});
       }},
      {"concatenate",
       {"pipeline"},
       [](const Input& in, PipelineNode pipeline) -> absl::StatusOr<Dataset> {
         MF_ASSIGN_OR_RETURN(const Dataset next,
                             ReadPipeline(*pipeline.node, in.options));
         return in.Concatenate(next);
       }},
      {"enumerate",
       {"start"},
       [](const Input& in, optional<int64_t> start) {
         return in.Enumerate(start.value_or(0));
       }},
      {"rename",
       [](const Input& in, const Node& node) -> absl::StatusOr<Dataset> {
         std::map<std::string, std::string> names;
         MF_RETURN_IF_ERROR(Read(node, names));
         return in.Rename(std::move(names));
       },
       [] { return MappingOf(FormOf(As<std::string>())); }},
      {"select",
       {"fields"},
       [](const Input& in, const std::vector<std::string>& fields) {
         return in.Select(fields);
       }},
      {"assert_next",
       {"names"},
       [](const Input& in, const std::vector<std::string>& names) {
         return in.AssertNext(names);
       }},
      {"cache", {}, [](const Input& in) { return in.Cache(); }},
      {"ignore_errors", {}, [](const Input& in) { return in.IgnoreErrors(); }},
  };
  return catalog;
}

}  // namespace mirrorfeed::internal::config
