#include "config/src/arguments.h"

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "base/interface/units.h"
#include "config/src/numbers.h"
#include "io/interface/compression.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/rewrites/optimize.h"
#include "sharding/interface/names.h"
#include "strategy/interface/path_names.h"
#include "vision/interface/annotations.h"

namespace mirrorfeed::internal::config {

Choices ChoicesOf(AutoShardPolicy /*any*/) {
  return {"policy",
          {kAutoShardPolicyNames.begin(), kAutoShardPolicyNames.end()}};
}
Choices ChoicesOf(Compression /*any*/) {
  return {"compression", {kCompressionNames.begin(), kCompressionNames.end()}};
}
Choices ChoicesOf(ContextSplit /*any*/) {
  return {"split", {kContextSplitNames.begin(), kContextSplitNames.end()}};
}
Choices ChoicesOf(Destination /*any*/) {
  return {"destination", {"device", "host", "both"}};
}
Choices ChoicesOf(BoxFormat /*any*/) {
  return {"box format", {kBoxFormatNames.begin(), kBoxFormatNames.end()}};
}
Choices ChoicesOf(Interpolation /*any*/) {
  return {"interpolation", {"bilinear", "bicubic", "nearest"}};
}
Choices ChoicesOf(PaddingMode /*any*/) {
  return {"padding mode", {"constant", "edge", "reflect", "symmetric"}};
}
Choices ChoicesOf(ImageDecoder /*any*/) { return {"decoder", {"cpu", "gpu"}}; }
Choices ChoicesOf(ImageLayout /*any*/) {
  return {"layout", {"hwc", "chw", "hw"}};
}
Choices ChoicesOf(OnExhausted /*any*/) {
  return {"choice", {"error", "repeat", "continue"}};
}
Choices ChoicesOf(Overlong /*any*/) {
  return {"choice", {"error", "truncate", "split", "drop"}};
}
Choices ChoicesOf(PackMethod /*any*/) {
  return {"method", {"concatenate", "first_fit", "best_fit"}};
}
Choices ChoicesOf(Path /*any*/) {
  return {"path", {kPathNames.begin(), kPathNames.end()}};
}
Choices ChoicesOf(Remainder /*any*/) {
  return {"remainder", {kRemainderNames.begin(), kRemainderNames.end()}};
}
Choices ChoicesOf(WarpInterpolation /*any*/) {
  return {"interpolation", {"nearest", "bilinear"}};
}

absl::StatusOr<size_t> Choose(const Node& node, const Choices& choices) {
  std::string name;
  MF_RETURN_IF_ERROR(Read(node, name));
  for (const std::string& known : choices.names) {
    if (absl::EqualsIgnoreCase(name, known)) name = known;
  }
  return IndexOf(node, choices.kind, name, choices.names);
}

absl::Status Read(const Node& node, bool& out) {
  if (absl::SimpleAtob(node.text, &out)) return absl::OkStatus();
  return node.MustBe("true or false");
}

absl::Status Read(const Node& node, int64_t& out) {
  if (ParseNumber(node.text, out)) return absl::OkStatus();
  return node.MustBe("a whole number that fits int64");
}

absl::Status Read(const Node& node, uint64_t& out) {
  if (ParseNumber(node.text, out)) return absl::OkStatus();
  return node.MustBe("a whole number that fits uint64");
}

absl::Status Read(const Node& node, double& out) {
  return ParseNumber(node.text, out) ? absl::OkStatus()
                                     : node.MustBe("a number");
}

// 1e6 and -0.0 stay doubles.
absl::Status Read(const Node& node, Number& out) {
  const bool is_real = !node.text.starts_with("0x") &&
                       node.text.find_first_of(".eE") != std::string::npos;
  if (!is_real && (ParseNumber(node.text, out.emplace<int64_t>()) ||
                   ParseNumber(node.text, out.emplace<uint64_t>()))) {
    return absl::OkStatus();
  }
  return Read(node, out.emplace<double>());
}

absl::Status Read(const Node& node, Bytes& out) {
  if (node.text == "auto") return absl::OkStatus();
  const std::optional<int64_t> bytes =
      ParseBytes(absl::StrReplaceAll(node.text, {{"_", ""}}));
  if (!bytes) return node.MustBe("auto or a size such as 4GiB");
  out.value = *bytes;
  return absl::OkStatus();
}

absl::Status Read(const Node& node, std::chrono::nanoseconds& out) {
  const std::optional<std::chrono::nanoseconds> time = ParseTime(node.text);
  if (!time) return node.MustBe("a time such as 30s or 10m");
  out = *time;
  return absl::OkStatus();
}

absl::Status Read(const Node& node, std::string& out) {
  if (!node.is_scalar()) return node.MustBe("text");
  out = node.text;
  return absl::OkStatus();
}

absl::Status Read(const Node& node, DType& out) {
  std::string name;
  MF_RETURN_IF_ERROR(Read(node, name));
  MF_ASSIGN_OR_RETURN(out, node.At(ParseDType(name)));
  return absl::OkStatus();
}

absl::Status Read(const Node& node, Shape& out) {
  std::vector<int64_t> dims;
  MF_RETURN_IF_ERROR(Read(node, dims));
  out = Shape(dims);
  return absl::OkStatus();
}

absl::Status Read(const Node& node, ImageSize& out) {
  std::vector<int64_t> sides;
  MF_RETURN_IF_ERROR(Read(node, sides));
  if (node.is_list() && sides.size() != 2)
    return node.MustBe("[height, width], or one number for both");
  out = {sides.front(), sides.back()};
  return absl::OkStatus();
}

absl::Status Read(const Node& node, Margins& out) {
  std::vector<int64_t> sides;
  MF_RETURN_IF_ERROR(Read(node, sides));
  const size_t count = sides.size();
  if (count != 1 && count != 2 && count != 4)
    return node.MustBe(
        "one number, [left and right, top and bottom], or [left, top, right, "
        "bottom]");
  out = {sides[0], sides[1 % count], sides[2 % count], sides[3 % count]};
  return absl::OkStatus();
}

absl::Status Read(const Node& node, NumberOrRange& out) {
  out.is_one_number = !node.is_list();
  if (node.is_list()) return Read(node, out.range);
  MF_RETURN_IF_ERROR(Read(node, out.range[0]));
  out.range[1] = out.range[0];
  return absl::OkStatus();
}

absl::Status Read(const Node& node, NumbersOrRandom& out) {
  out.is_random = node.text == "random";
  if (out.is_random || Read(node, out.numbers).ok()) return absl::OkStatus();
  return node.MustBe("a number, one for each channel, or random");
}

absl::Status Read(const Node& node, std::array<double, 2>& out) {
  if (!node.is_list() || node.children.size() != 2)
    return node.MustBe("[least, most]");
  MF_RETURN_IF_ERROR(Read(node.children[0], out[0]));
  return Read(node.children[1], out[1]);
}

absl::Status Read(const Node& node, RowRange& out) {
  if (!node.is_list() || node.children.size() != 2)
    return node.MustBe("[start, stop], where a stop of null is the end");
  MF_RETURN_IF_ERROR(Read(node.children[0], out.start));
  return Read(node.children[1], out.stop);
}

absl::Status Read(const Node& node, OptimizeOptions& out) {
  if (!node.is_map()) return Read(node, out.by_default);
  for (const Node& entry : node.children) {
    MF_RETURN_IF_ERROR(Read(entry, entry.key == "default"
                                       ? out.by_default
                                       : out.switches[entry.key]));
    MF_RETURN_IF_ERROR(entry.At(CheckRewriteNames(out)));
  }
  return absl::OkStatus();
}

absl::Status Read(const Node& node, NamedLists& out) {
  if (!node.is_map()) return node.MustBe("a mapping");
  for (const Node& entry : node.children) {
    out.push_back({entry.key, {}});
    MF_RETURN_IF_ERROR(Read(entry, out.back().second));
  }
  return absl::OkStatus();
}

absl::StatusOr<size_t> IndexOf(const Node& node, std::string_view kind,
                               std::string_view name,
                               std::span<const std::string> names) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return node.At(UnknownName(kind, name, names));
  return found - names.begin();
}

absl::StatusOr<std::vector<const Node*>> MatchArguments(
    const Node& node, std::span<const std::string> names) {
  std::vector<const Node*> given(names.size());
  if (node.is_map()) {
    for (const Node& entry : node.children) {
      MF_ASSIGN_OR_RETURN(const size_t index,
                          IndexOf(entry, "key", entry.key, names));
      given[index] = &entry;
    }
  } else if (!node.is_null()) {
    if (names.empty()) return node.Mistake(node.key, " takes no arguments");
    given[0] = &node;
  }
  return given;
}

}  // namespace mirrorfeed::internal::config
