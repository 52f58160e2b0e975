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
          "Keeps the elements whose position modulo `num_shards` is `index`. "
          "You seldom need it, because a feed divides the data among workers. "
          "With the single argument `hint`, it marks where the sharding policy "
          "HINT divides the data.",
          {"num_shards", "index"},
          [](const Input& in, int64_t shards, int64_t index) {
            return in.Shard(shards, index);
          }};
}

StageEntry ShardEntry() {
  return StageEntry::WithParameters(
      "shard", NumberedShard().summary(),
      {{"num_shards", true,
        [] { return AnyOf({Defined("integer"), OneOfNames({"hint"})}); }},
       Parameter::Of<optional<int64_t>>("index")},
      [](const Input& in, const Node& node) -> absl::StatusOr<Dataset> {
        if (node.text == "hint") return in.ShardHint();
        return NumberedShard().Build(in, node);
      },
      [] { return AnyOf({NumberedShard().form(), OneOfNames({"hint"})}); });
}

std::vector<StageEntry> GeneralStages() {
  return {
      {"batch",
       "Stacks `batch_size` elements along a new first axis. This is the "
       "global batch, which is divided among all replicas. `drop_remainder` "
       "drops a short last batch. `schedule` is a list of {after, batch_size} "
       "that changes the size after that many steps.",
       {"batch_size", "drop_remainder", "schedule"},
       [](const Input& in, int64_t size, optional<bool> drop,
          const optional<SizeSchedule>& schedule) {
         return in.Batch(
             size, {drop.value_or(false), schedule.value_or(SizeSchedule())});
       }},
      {"unbatch",
       "Splits each element along its first axis.",
       {},
       [](const Input& in) { return in.Unbatch(); }},
      {"shuffle",
       "Shuffles through a buffer of `buffer_size` elements, in the same order "
       "as tf.data for the same `seed`. Over arrays, the buffer takes 8 bytes "
       "per element. Each epoch has a new order unless "
       "`reshuffle_each_iteration` is false.",
       {"buffer_size", "seed", "reshuffle_each_iteration"},
       [](const Input& in, int64_t size, optional<int64_t> seed,
          optional<bool> reshuffle) {
         return in.Shuffle(size, {seed, reshuffle});
       }},
      {"global_shuffle",
       "Shuffles the whole input, with no buffer. The input must have random "
       "access, so put it before any filter or shuffle. Each epoch has a new "
       "order unless `reshuffle_each_iteration` is false.",
       {"seed", "reshuffle_each_iteration"},
       [](const Input& in, optional<int64_t> seed, optional<bool> reshuffle) {
         return in.GlobalShuffle({seed, reshuffle});
       }},
      {"block_shuffle",
       "Shuffles data that is slow to seek in, and needs random access. It "
       "shuffles blocks of `block_bytes` (default 2MiB) and assigns them to "
       "`lanes` (default 64). Each lane mixes the rows of `window_blocks` "
       "(default 2) blocks at a time. The lanes take turns to yield "
       "`run_length` rows (default the batch size / lanes). Each epoch has a "
       "new order unless `reshuffle_each_iteration` is false.",
       {"seed", "reshuffle_each_iteration", "lanes", "block_bytes",
        "window_blocks", "run_length"},
       [](const Input& in, optional<int64_t> seed, optional<bool> reshuffle,
          optional<int64_t> lanes, optional<Bytes> block_bytes,
          optional<int64_t> window_blocks, optional<int64_t> run_length) {
         return in.BlockShuffle({seed, reshuffle, lanes,
                                 block_bytes.value_or(Bytes()).if_given(),
                                 window_blocks, run_length});
       }},
      {"weighted_sample",
       "Draws `num_samples` elements in each epoch (default the input's size), "
       "with `replacement` (default true). Either `weights` names a field with "
       "each element's weight, or `balance` names a field with its class. A "
       "class of n elements then gives each the weight 1 / n^`power` (default "
       "1). The input must have random access. Put random augmentations after "
       "it.",
       {"weights", "balance", "power", "num_samples", "replacement", "seed",
        "reshuffle_each_iteration"},
       [](const Input& in, const optional<std::string>& weights,
          const optional<std::string>& balance, optional<double> power,
          optional<int64_t> samples, optional<bool> replacement,
          optional<int64_t> seed, optional<bool> reshuffle) {
         return in.WeightedSample({weights, balance, power, samples,
                                   replacement.value_or(true), seed,
                                   reshuffle});
       }},
      {"split",
       "Divides the data into `parts`, a mapping from names to weights, and "
       "keeps the part named `take`. The parts are disjoint, and the same in "
       "every run. Elements with the same value in the field `by` go to the "
       "same part. Put it before any shuffle.",
       {"parts", "take", "by"},
       [](const Input& in, const std::map<std::string, double>& parts,
          const std::string& take, const optional<std::string>& by) {
         return in.Split(parts, take, {by});
       }},
      ShardEntry(),
      {"take",
       "Keeps the first `count` elements. -1 keeps all.",
       {"count"},
       [](const Input& in, int64_t count) { return in.Take(count); }},
      {"skip",
       "Drops the first `count` elements. -1 drops all. After a shuffle of "
       "finite data it is an error, unless that shuffle sets both `seed` and "
       "`reshuffle_each_iteration`. Use split for a validation set.",
       {"count"},
       [](const Input& in, int64_t count) { return in.Skip(count); }},
      {"repeat",
       "Repeats its input `count` times. The default, -1, repeats forever, or "
       "until a pass is empty.",
       {"count"},
       [](const Input& in, optional<int64_t> count) {
         return in.Repeat(count.value_or(-1));
       }},
      {"prefetch",
       "Makes the feed work at least `buffer_size` steps ahead (default auto). "
       "A feed prefetches even without this stage.",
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
       "Batches rows that differ in their first dimension, without padding. A "
       "replica gets such a field as its rows' values, concatenated, and the "
       "field NAME.offsets. The arguments are those of batch.",
       {"batch_size", "drop_remainder", "schedule"},
       [](const Input& in, int64_t size, optional<bool> drop,
          const optional<SizeSchedule>& schedule) {
         return in.RaggedBatch(
             size, {drop.value_or(false), schedule.value_or(SizeSchedule())});
       }},
      {"dynamic_batch",
       "Makes ragged batches that hold up to `max_tokens` or `max_seconds` "
       "each, and gives the replicas about equal parts of that total. `field` "
       "is what it counts: a list, an integer or a duration in seconds. By "
       "default it is the only field whose length varies. Give `sample_rate` "
       "to count samples as seconds.",
       {"max_tokens", "max_seconds", "sample_rate", "field"},
       [](const Input& in, optional<int64_t> tokens, optional<double> seconds,
          optional<int64_t> rate, const optional<std::string>& field) {
         return in.DynamicBatch({tokens, seconds, rate, field});
       }},
      PackEntry(),
      {"concatenate",
       "Appends the elements of `pipeline`, which must have the same fields, "
       "dtypes and ranks.",
       {"pipeline"},
       [](const Input& in, PipelineNode pipeline) -> absl::StatusOr<Dataset> {
         MF_ASSIGN_OR_RETURN(const Dataset next,
                             ReadPipeline(*pipeline.node, in.options));
         return in.Concatenate(next);
       }},
      {"enumerate",
       "Adds the int64 field `index`, which counts from `start` (default 0).",
       {"start"},
       [](const Input& in, optional<int64_t> start) {
         return in.Enumerate(start.value_or(0));
       }},
      {"rename", "Renames fields, given a mapping from old names to new names.",
       [](const Input& in, const Node& node) -> absl::StatusOr<Dataset> {
         std::map<std::string, std::string> names;
         MF_RETURN_IF_ERROR(Read(node, names));
         return in.Rename(std::move(names));
       },
       [] { return MappingOf(FormOf(As<std::string>())); }},
      {"select",
       "Keeps only these fields, in this order.",
       {"fields"},
       [](const Input& in, const std::vector<std::string>& fields) {
         return in.Select(fields);
       }},
      {"assert_next",
       "Checks that the next stages of the optimised plan have these `names`. "
       "If not, the feed does not start.",
       {"names"},
       [](const Input& in, const std::vector<std::string>& names) {
         return in.AssertNext(names);
       }},
      {"cache",
       "Stores the first complete epoch in the feed's memory, errors included, "
       "and replays it in later epochs.",
       {},
       [](const Input& in) { return in.Cache(); }},
      {"ignore_errors",
       "Skips the elements that fail. The feed counts them, and lists the "
       "first 100 errors. Put it right after the stage that may fail.",
       {},
       [](const Input& in) { return in.IgnoreErrors(); }},
  };
}

}  // namespace

const std::vector<StageEntry>& Stages() {
  static const auto& catalog =
      *new auto(Joined({GeneralStages(), MixStages()}));
  return catalog;
}

}  // namespace mirrorfeed::internal::config
