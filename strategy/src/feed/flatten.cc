#include "strategy/src/feed/flatten.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <numeric>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/src/executor/executor.h"
#include "runtime/src/tables/box.h"

namespace mirrorfeed::internal {
namespace {

struct Item {
  int64_t length = 0;
  std::span<const std::byte> bytes;
};

// The rows that pad a short batch are zeros, and so empty.
Item ItemOf(const FlatShare& share, bool is_ragged, int64_t i) {
  if (!is_ragged) {
    const std::string_view text =
        reinterpret_cast<const std::string_view*>(share.items)[i];
    return {std::ssize(text), std::as_bytes(std::span(text))};
  }
  const Box box = AsBoxes(share.items)[i];
  if (box.is_null()) return {};
  return {box.dims()[0], std::span(box.bytes(), box.byte_size())};
}

// Returns the bytes of its values.
int64_t WriteOffsets(bool is_ragged, FlatShare& share) {
  auto* const offsets = reinterpret_cast<int64_t*>(share.offsets.host);
  int64_t bytes = 0;
  for (int64_t i = 0; i < share.item_count; ++i) {
    const Item item = ItemOf(share, is_ragged, i);
    offsets[i] = std::exchange(share.length, share.length + item.length);
    bytes += std::ssize(item.bytes);
  }
  offsets[share.item_count] = share.length;
  return bytes;
}

void WriteValues(const FlatShare& share, bool is_ragged, std::byte* out) {
  for (int64_t i = 0; i < share.item_count; ++i)
    out = std::ranges::copy(ItemOf(share, is_ragged, i).bytes, out).out;
}

}  // namespace

absl::Status Flatten(const Blueprint& blueprint, Slot& slot) {
  const Mirror& mirror = *blueprint.mirror;
  // Steps after a failure have not been written.
  const auto shares = std::span(slot.flat_shares)
                          .first(slot.steps.size() * mirror.replicas.size() *
                                 blueprint.flat_fields.size());
  if (shares.empty()) return absl::OkStatus();
  const auto is_ragged = [&](const FlatShare& share) {
    return IsRagged(blueprint.tensors[share.field].shape);
  };

  std::vector<int64_t> bytes;
  std::vector<RegionSizes> needed(mirror.lanes.size());
  for (FlatShare& share : shares) {
    bytes.push_back(WriteOffsets(is_ragged(share), share));
    needed[share.lane][blueprint.routes[share.field].region] +=
        Footprint(bytes.back());
  }
  for (size_t lane = 0; lane < needed.size(); ++lane) {
    if (slot.flat_lanes[lane].Holds(needed[lane])) continue;
    MF_RETURN_IF_ERROR(slot.AwaitIdle());
    MF_RETURN_IF_ERROR(slot.flat_lanes[lane].Reserve(*mirror.lanes[lane].device,
                                                     needed[lane]));
  }
  for (size_t i = 0; i < shares.size(); ++i) {
    slot.addresses[shares[i].address] = slot.flat_lanes[shares[i].lane].Take(
        blueprint.routes[shares[i].field].region, bytes[i]);
  }

  const auto job = std::make_shared<Job>(std::ssize(shares), [&](int64_t i) {
    WriteValues(shares[i], is_ragged(shares[i]),
                slot.addresses[shares[i].address].host);
  });
  constexpr int64_t kBytesPerThread = int64_t{256} << 10;
  mirror.executor->Share(
      job, 1 + std::accumulate(bytes.begin(), bytes.end(), int64_t{0}) /
                   kBytesPerThread);
  job->Finish();
  return absl::OkStatus();
}

FieldSpec FlatValuesSpec(const FieldSpec& field, int64_t length) {
  if (!HoldsBoxes(field.shape)) return {field.name, DType::kUInt8, {length}};
  const auto varying = std::find_if(field.shape.rbegin(), field.shape.rend(),
                                    [](int64_t dim) { return dim < 0; });
  return {field.name, field.dtype,
          Shape(std::span(varying.base(), field.shape.end())).Stacked(length)};
}

}  // namespace mirrorfeed::internal
