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
          "Keeps the elements whose position modulo `num_shards` is `index`. A "
          "feed divides the data among workers by itself, so this is seldom "
          "needed. With just `hint`, it marks the place for the policy HINT.",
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
       "Stacks `batch_size` elements along a new first axis. That is the "
       "global batch, which all replicas share. `drop_remainder` leaves out a "
       "short last one. A `schedule` gives other sizes `after` so many steps.",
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
       "Draws elements from a window of `buffer_size`, in tf.data's order for "
       "the `seed`. Each epoch has a new order, unless "
       "`reshuffle_each_iteration` is false.",
       {"buffer_size", "seed", "reshuffle_each_iteration"},
       [](const Input& in, int64_t size, optional<int64_t> seed,
          optional<bool> reshuffle) {
         return in.Shuffle(size, {seed, reshuffle});
       }},
      {"global_shuffle",
       "A permutation of the whole input, with no buffer. The input must have "
       "random access, so put it before any filter or shuffle. Each epoch has "
       "a new order, unless `reshuffle_each_iteration` is false.",
       {"seed", "reshuffle_each_iteration"},
       [](const Input& in, optional<int64_t> seed, optional<bool> reshuffle) {
         return in.GlobalShuffle({seed, reshuffle});
       }},
      {"block_shuffle",
       "As global_shuffle, for storage that is slow to seek. It permutes "
       "blocks of `block_bytes` (2MiB), deals them to `lanes` (64), and mixes "
       "`window_blocks` (2) at a time in each. Each lane gives `run_length` "
       "rows in its turn: by default, its share of the batch that follows.",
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
       "Draws `num_samples` elements in each pass, by default as many as there "
       "are, with `replacement` unless that is false. The field `weights` has "
       "each one's weight. Or the field `balance` has its class, and it weighs "
       "1 / (the size of that) ^ `power` (1). The input must have random "
       "access. Put random augmentations after it.",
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
       "Keeps the part named `take`, of the `parts` with their weights. The "
       "parts are disjoint, and the same in every run. Elements with one value "
       "in the field `by` go to the same part. Put it before any shuffle.",
       {"parts", "take", "by"},
       [](const Input& in, const std::map<std::string, double>& parts,
          const std::string& take, const optional<std::string>& by) {
         return in.Split(parts, take, {by});
       }},
      ShardEntry(),
      {"take",
       "Keeps the first `count` elements, or all for -1.",
       {"count"},
       [](const Input& in, int64_t count) { return in.Take(count); }},
      {"skip",
       "Leaves out the first `count` elements, or all for -1.",
       {"count"},
       [](const Input& in, int64_t count) { return in.Skip(count); }},
      {"repeat",
       "Goes through its input `count` times, or by default for ever.",
       {"count"},
       [](const Input& in, optional<int64_t> count) {
         return in.Repeat(count.value_or(-1));
       }},
      {"prefetch",
       "Asks the feed to work at least `buffer_size` steps ahead. It always "
       "works some steps ahead.",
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
       "As batch, but rows may differ in their first dimension. A replica gets "
       "such a field as its rows' values, one after another, and the field "
       "NAME.offsets.",
       {"batch_size", "drop_remainder", "schedule"},
       [](const Input& in, int64_t size, optional<bool> drop,
          const optional<SizeSchedule>& schedule) {
         return in.RaggedBatch(
             size, {drop.value_or(false), schedule.value_or(SizeSchedule())});
       }},
      {"dynamic_batch",
       "As ragged_batch, but a global batch takes elements while they fit "
       "`max_tokens` or `max_seconds`, and replicas get about equal parts of "
       "that. It counts `field`: a list, a count or a duration. Seconds of "
       "samples need their `sample_rate`.",
       {"max_tokens", "max_seconds", "sample_rate", "field"},
       [](const Input& in, optional<int64_t> tokens, optional<double> seconds,
          optional<int64_t> rate, const optional<std::string>& field) {
         return in.DynamicBatch({tokens, seconds, rate, field});
       }},
      PackEntry(),
      {"concatenate",
       "Goes on with the elements of `pipeline`, which must have the same "
       "fields, dtypes and ranks.",
       {"pipeline"},
       [](const Input& in, PipelineNode pipeline) -> absl::StatusOr<Dataset> {
         MF_ASSIGN_OR_RETURN(const Dataset next,
                             ReadPipeline(*pipeline.node, in.options));
         return in.Concatenate(next);
       }},
      {"enumerate",
       "Adds the int64 field `index`, which counts from `start` (0).",
       {"start"},
       [](const Input& in, optional<int64_t> start) {
         return in.Enumerate(start.value_or(0));
       }},
      {"rename",
       "Gives fields new names, from a mapping of old names to new ones.",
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
       "Refuses the plan unless, once it is optimised, the next stages have "
       "these names.",
       {"names"},
       [](const Input& in, const std::vector<std::string>& names) {
         return in.AssertNext(names);
       }},
      {"cache",
       "Keeps the first whole pass in the feed's memory, and repeats that.",
       {},
       [](const Input& in) { return in.Cache(); }},
      {"ignore_errors",
       "Leaves out the elements that fail, and counts them. Put it right after "
       "the stage that may fail.",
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
