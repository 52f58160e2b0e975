// OpSharding in XLA's text form.

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "base/interface/errors.h"
#include "mirrorfeed/placement.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed {
namespace {

using internal::InvalidArgument;

class ShardingReader {
 public:
  explicit ShardingReader(std::string_view text) : rest_(text) {}

  absl::StatusOr<OpSharding> ReadWhole() {
    if (!Accept("{")) return Expected("'{'");
    const bool is_tuple = Comes("{") || Comes("}");
    MF_ASSIGN_OR_RETURN(OpSharding sharding,
                        is_tuple ? ReadLeaves() : ReadParts());
    SkipBlanks();
    if (!rest_.empty()) return Expected("the end");
    return sharding;
  }

 private:
  struct Parts {
    bool is_replicated = false;
    bool is_maximal = false;
    OpSharding::Grid grid;
  };

  absl::StatusOr<OpSharding> ReadLeaves() {
    std::vector<OpSharding> leaves;
    while (!Accept("}")) {
      if (!leaves.empty() && !Accept(",")) return Expected("',' or '}'");
      if (!Accept("{")) return Expected("'{'");
      MF_ASSIGN_OR_RETURN(leaves.emplace_back(), ReadParts());
    }
    return OpSharding::Tuple(std::move(leaves));
  }

  absl::StatusOr<OpSharding> ReadParts() {
    Parts parts;
    while (!Accept("}")) MF_RETURN_IF_ERROR(ReadPart(parts));
    const OpSharding::Grid& grid = parts.grid;
    if (parts.is_replicated) {
      if (!parts.is_maximal && grid.tiles.empty() && grid.cores.empty())
        return OpSharding();
      return InvalidArgument("a replicated sharding names no cores");
    }
    if (parts.is_maximal) {
      if (grid.cores.size() == 1) return OpSharding::Maximal(grid.cores[0]);
      return InvalidArgument(
          "a maximal sharding names one core, as in {maximal device=0}");
    }
    if (grid.iota_shape.empty() && grid.cores.size() < 2)
      return InvalidArgument(
          "a grid needs more than one core; for one, write {maximal device=N}");
    return OpSharding::Tiled(grid);
  }

  absl::Status ReadPart(Parts& parts) {
    OpSharding::Grid& grid = parts.grid;
    if (Accept("replicated")) {
      parts.is_replicated = true;
    } else if (Accept("maximal")) {
      parts.is_maximal = true;
    } else if (Accept("devices=")) {
      return ReadGrid(grid);
    } else if (Accept("device=")) {
      return ReadNumbers(grid.cores);
    } else if (Accept("last_tile_dim_replicate")) {
      grid.replicates_last_axis = true;
    } else if (Accept("last_tile_dims=")) {
      grid.replicates_last_axis = true;
      if (!Accept("{") || !Accept("replicated") || !Accept("}"))
        return Expected("{replicated}");
    } else if (Accept("shard_as") || Accept("shard_like")) {
      std::vector<int64_t> group;
      return ReadNumbers(group);
    } else if (!Accept("metadata=") || !SkipBraces()) {
      return Expected(
          "replicated, maximal device=N, devices=[...], "
          "last_tile_dim_replicate or '}'");
    }
    return absl::OkStatus();
  }

  absl::Status ReadGrid(OpSharding::Grid& grid) {
    MF_RETURN_IF_ERROR(ReadList("[", grid.tiles, "]"));
    if (!Accept("<=")) return ReadNumbers(grid.cores);
    MF_RETURN_IF_ERROR(ReadList("[", grid.iota_shape, "]"));
    if (Accept("T")) return ReadList("(", grid.iota_permutation, ")");
    grid.iota_permutation = {0};
    return grid.iota_shape.size() == 1
               ? absl::OkStatus()
               : Expected("T(...), since the iota has several axes");
  }

  absl::Status ReadList(const std::string& open, std::vector<int64_t>& numbers,
                        const std::string& close) {
    if (!Accept(open)) return Expected("'" + open + "'");
    MF_RETURN_IF_ERROR(ReadNumbers(numbers));
    return Accept(close) ? absl::OkStatus()
                         : Expected("',' or '" + close + "'");
  }

  absl::Status ReadNumbers(std::vector<int64_t>& numbers) {
    do {
      SkipBlanks();
      const auto [end, error] =
          std::from_chars(rest_.begin(), rest_.end(), numbers.emplace_back());
      if (error != std::errc()) return Expected("a number");
      rest_ = {end, rest_.end()};
    } while (Accept(","));
    return absl::OkStatus();
  }

  // Braces within quotes do not count.
  bool SkipBraces() {
    if (!Accept("{")) return false;
    bool is_quoted = false;
    for (size_t at = 0, depth = 1; at < rest_.size(); ++at) {
      if (rest_[at] == '"') is_quoted = !is_quoted;
      if (is_quoted && rest_[at] == '\\') ++at;
      if (is_quoted) continue;
      if (rest_[at] == '{') ++depth;
      if (rest_[at] != '}' || --depth > 0) continue;
      rest_.remove_prefix(at + 1);
      return true;
    }
    return false;
  }

  void SkipBlanks() {
    while (true) {
      rest_.remove_prefix(
          std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
      if (!rest_.starts_with("/*") ||
          rest_.find("*/", 2) == std::string_view::npos)
        return;
      rest_.remove_prefix(rest_.find("*/", 2) + 2);
    }
  }

  bool Comes(std::string_view token) {
    SkipBlanks();
    return rest_.starts_with(token);
  }

  bool Accept(std::string_view token) {
    if (!Comes(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  absl::Status Expected(std::string_view what) const {
    return InvalidArgument(
        "expected ", what,
        rest_.empty()
            ? " at its end"
            : " at '" + internal::Printable(rest_.substr(0, 20)) + "'");
  }

  std::string_view rest_;
};

}  // namespace

absl::StatusOr<OpSharding> OpSharding::Parse(std::string_view text) {
  return internal::Annotate("the sharding '" + internal::Printable(text) + "'",
                            ShardingReader(text).ReadWhole());
}

std::string OpSharding::ToString() const {
  const auto joined = [](const std::vector<int64_t>& numbers) {
    return absl::StrJoin(numbers, ",");
  };
  if (kind_ == Kind::kReplicated) return "{replicated}";
  if (kind_ == Kind::kMaximal)
    return "{maximal device=" + joined(grid_.cores) + "}";
  std::string text = "{";
  for (size_t i = 0; i < leaves_.size(); ++i) {
    if (i > 0)
      text += i % 5 == 0 ? internal::Concat(", /*index=", i, "*/") : ", ";
    text += leaves_[i].ToString();
  }
  if (kind_ == Kind::kTuple) return text + "}";
  text += "devices=[" + joined(grid_.tiles) + "]";
  text += grid_.iota_shape.empty() ? joined(grid_.cores)
                                   : "<=[" + joined(grid_.iota_shape) + "]";
  if (grid_.iota_shape.size() > 1)
    text += "T(" + joined(grid_.iota_permutation) + ")";
  return text +
         (grid_.replicates_last_axis ? " last_tile_dim_replicate}" : "}");
}

}  // namespace mirrorfeed
