// OpSharding as XLA's protobuf message.

#include <algorithm>
#include <array>
#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "mirrorfeed/placement.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed {
namespace {

using internal::InvalidArgument;
using protozero::pbf_wire_type;

enum WireField : uint8_t {
  kType = 1,
  kTiles = 3,
  kCores = 4,
  kLeaves = 5,
  kReplicatesLastAxis = 6,
  kLastAxes = 8,
  kIotaShape = 9,
  kIotaPermutation = 10,
  kNamedSharding = 14
};
enum WireType : uint8_t {
  kWireReplicated,
  kWireMaximal,
  kWireTuple,
  kWireTiled
};

struct ShardingMessage {
  // A number that is not repeated counts as it came last.
  int64_t Last(WireField field) {
    return numbers[field].empty() ? 0 : numbers[field].back();
  }

  std::array<std::vector<int64_t>, kIotaPermutation + 1> numbers;
  std::vector<std::string_view> leaves;
  bool is_named = false;
};

ShardingMessage ReadMessage(std::string_view bytes) {
  constexpr std::array kNumeric = {
      kType,     kTiles,     kCores,          kReplicatesLastAxis,
      kLastAxes, kIotaShape, kIotaPermutation};
  ShardingMessage message;
  for (protozero::pbf_reader reader(bytes.data(), bytes.size());
       reader.next();) {
    const uint32_t field = reader.tag();
    const bool is_numeric = std::ranges::count(kNumeric, field) > 0;
    const bool has_bytes =
        reader.has_wire_type(pbf_wire_type::length_delimited);
    if (is_numeric && reader.has_wire_type(pbf_wire_type::varint)) {
      message.numbers[field].push_back(reader.get_int64());
    } else if (is_numeric && has_bytes) {
      for (const int64_t number : reader.get_packed_int64())
        message.numbers[field].push_back(number);
    } else if (field == kLeaves && has_bytes) {
      const protozero::data_view leaf = reader.get_view();
      message.leaves.emplace_back(leaf.data(), leaf.size());
    } else {
      message.is_named |= field == kNamedSharding;
      reader.skip();
    }
  }
  return message;
}

absl::StatusOr<OpSharding> Decode(std::string_view bytes, bool is_leaf) {
  ShardingMessage message = ReadMessage(bytes);
  // It replaces the other fields, which then read as replicated.
  if (message.is_named)
    return InvalidArgument(
        "it has a named_sharding, which mirrorfeed does not read; give it as a "
        "tiled sharding");
  const int64_t type = message.Last(kType);
  const std::vector<int64_t>& cores = message.numbers[kCores];
  if (type == kWireReplicated) return OpSharding();
  if (type == kWireTuple) {
    if (is_leaf)
      return InvalidArgument("a tuple is a flat list, with no tuple in it");
    std::vector<OpSharding> leaves;
    for (const std::string_view leaf : message.leaves) {
      MF_ASSIGN_OR_RETURN(leaves.emplace_back(),
                          Decode(leaf, /*is_leaf=*/true));
    }
    return OpSharding::Tuple(std::move(leaves));
  }
  if (type != kWireMaximal && type != kWireTiled) {
    return InvalidArgument("its type is ", type,
                           "; only replicated (0), maximal (1), tuple (2) and "
                           "tiled (3) can place data");
  }
  if (cores.size() == 1 && message.numbers[kIotaShape].empty())
    return OpSharding::Maximal(cores[0]);
  if (type == kWireMaximal)
    return InvalidArgument("a maximal sharding names one core, not ",
                           cores.size());
  const std::vector<int64_t>& last_axes = message.numbers[kLastAxes];
  if (last_axes.size() > 1 || message.Last(kLastAxes) != kWireReplicated)
    return InvalidArgument(
        "its last_tile_dims may only be one that is replicated");
  return OpSharding::Tiled(
      {message.numbers[kTiles], cores, message.numbers[kIotaShape],
       message.numbers[kIotaPermutation],
       message.Last(kReplicatesLastAxis) != 0 || !last_axes.empty()});
}

}  // namespace

absl::StatusOr<OpSharding> OpSharding::ParseWire(std::string_view bytes) try {
  return internal::Annotate("a serialised sharding",
                            Decode(bytes, /*is_leaf=*/false));
} catch (const protozero::exception&) {
  return InvalidArgument("a serialised sharding: its ", bytes.size(),
                         " bytes are not an OpSharding message");
}

std::string OpSharding::ToWire() const {
  std::string bytes;
  if (kind_ == Kind::kReplicated) return bytes;
  protozero::pbf_writer writer(bytes);
  const auto add = [&writer](WireField field,
                             const std::vector<int64_t>& numbers) {
    writer.add_packed_int64(field, numbers.begin(), numbers.end());
  };
  writer.add_enum(kType, kind_ == Kind::kMaximal ? kWireMaximal
                         : kind_ == Kind::kTuple ? kWireTuple
                                                 : kWireTiled);
  add(kTiles, grid_.tiles);
  if (grid_.iota_shape.empty()) add(kCores, grid_.cores);
  for (const OpSharding& leaf : leaves_)
    writer.add_message(kLeaves, leaf.ToWire());
  if (grid_.replicates_last_axis) writer.add_bool(kReplicatesLastAxis, true);
  add(kIotaShape, grid_.iota_shape);
  add(kIotaPermutation, grid_.iota_permutation);
  return bytes;
}

}  // namespace mirrorfeed
