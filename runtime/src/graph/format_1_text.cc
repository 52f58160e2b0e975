#include "runtime/src/graph/format_1_text.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "absl/strings/str_replace.h"
#include "base/interface/errors.h"

namespace mirrorfeed::internal {
namespace {

// How format 1 spelled an argument: `before`, the value and `after`.
struct Spelling {
  std::string_view name;
  std::string_view before = "";
  std::string_view after = "";
  // The value with which it was left out.
  std::optional<std::string_view> usual = std::nullopt;
  bool shows_value = true;
};

constexpr auto kSpellings = std::to_array<Spelling>({
    {"actual_after", ", in this run after "},
    {"actual_shares", " [", "]"},
    {"after", ", after ", "", "0"},
    {"block_length", ", block ", "", "1"},
    {"by", ", by "},
    {"constants"},
    {"cycle_length", ", cycle ", "", "1"},
    {"drop_remainder", ", drop_remainder", "", "0", false},
    {"field", " on "},
    {"index", "index "},
    {"num_samples", ", ", " draws"},
    {"num_shards", " of "},
    {"on_exhausted", ", on_exhausted ", "", "error"},
    {"on_exhausted_after", " after ", "", "0"},
    {"pad_to_multiple", ", pad_to_multiple ", "", "1"},
    {"padded_field", ", padding "},
    {"padded_with", " with '", "'"},
    {"padding_value", ", padding "},
    {"part", " "},
    {"replacement", ", no replacement", "", "1", false},
    {"reshuffle", ", no reshuffle", "", "1", false},
    {"seed", ", seed "},
    {"shares", ", weights [", "]"},
    {"start", "from "},
    {"stop_on_empty_dataset", ", stop_on_empty_dataset", "", "0", false},
    {"take", "", " of"},
    {"to", " to "},
    {"weight", ":"},
    {"weights", "weights [", "]"},
    {"weights_checksum", ", weights "},
});

std::string Spelled(const StageId::Argument& argument) {
  const auto* const spelling =
      std::ranges::find(kSpellings, argument.name, &Spelling::name);
  if (spelling == kSpellings.end()) return ", " + argument.value;
  if (spelling->usual == argument.value) return "";
  const std::string value = argument.name == "padded_with"
                                ? Printable(argument.value)
                                : argument.value;
  return Concat(spelling->before, spelling->shows_value ? value : "",
                spelling->after);
}

std::string BucketArguments(const StageId& stage) {
  std::string boundaries;
  std::string sizes;
  std::string rest;
  for (size_t i = 1; i < stage.arguments.size(); ++i) {
    const StageId::Argument& argument = stage.arguments[i];
    std::string& part = argument.name == "boundaries"    ? boundaries
                        : argument.name == "batch_sizes" ? sizes
                                                         : rest;
    part += part.empty() && &part != &rest ? argument.value : Spelled(argument);
  }
  return Concat(stage.arguments[0].value, " at [", boundaries,
                "], batches of [", sizes, "]", rest);
}

std::string ArgumentsOf(const StageId& stage) {
  if (stage.kind == "BucketByLength") return BucketArguments(stage);
  if (stage.kind == "Repeat" && stage.arguments[0].value == "-1")
    return "for ever";
  std::string text;
  for (const StageId::Argument& argument : stage.arguments)
    text += Spelled(argument);
  return text.starts_with(", ") ? text.substr(2) : text;
}

}  // namespace

StageId Format1Stage(std::string_view text) {
  StageId stage = {std::string(text.substr(0, text.find('(')))};
  if (stage.kind.ends_with("Batch") && stage.kind.size() < text.size()) {
    text.remove_prefix(stage.kind.size() + 1);
    stage.arguments.emplace_back("batch_size",
                                 text.substr(0, text.find_first_of(",)")));
  }
  return stage;
}

std::string Format1Text(const StageId& stage) {
  if (stage.kind == "ShardHint") return "Shard(hint)";
  // Format 1 did this to all the text, and so to the names of fields too.
  return Concat(
      stage.kind, "(",
      absl::StrReplaceAll(ArgumentsOf(stage), {{"drawn seed", "seed"}}), ")");
}

}  // namespace mirrorfeed::internal
