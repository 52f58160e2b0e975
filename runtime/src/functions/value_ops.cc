#include "runtime/interface/functions/value_ops.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <numeric>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "kernels/interface/byte_table.h"
#include "kernels/interface/float_mode.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/dynamic_tensor.h"
#include "runtime/interface/tables/scratch.h"

namespace mirrorfeed::internal {
namespace {

// Null unless a table is quicker than the operations.
std::shared_ptr<const ByteTable> TableOf(std::span<const OwnedOp> ops) {
  const DType from = ops.front().op.from;
  const int64_t value_bytes = DTypeSize(ops.back().op.to);
  if ((from != DType::kUInt8 && from != DType::kInt8) || HasChannels(ops) ||
      value_bytes > ByteTable::kMaxValueBytes || !ByteTable::IsSupported() ||
      (ops.size() == 1 && ops[0].op.kind != ValueOp::Kind::kNormalize))
    return nullptr;
  std::array<uint8_t, ByteTable::kEntries> keys;
  std::iota(keys.begin(), keys.end(), 0);
  std::vector<std::byte> results(ByteTable::kEntries * value_bytes);
  const DefaultFloatMode float_mode;
  ApplyOps(ops, std::as_bytes(std::span(keys)).data(), ByteTable::kEntries,
           results.data(), *MemoryPool::Unlimited());
  return std::make_shared<ByteTable>(results);
}

}  // namespace

void ApplyOps(std::span<const OwnedOp> ops, const std::byte* in, int64_t count,
              std::byte* out, MemoryPool& pool) {
  if (ops.size() == 1) return ApplyOp(ops[0].op, in, count, out);
  constexpr int64_t kValuesAtATime = 1024;
  // Each tile starts at the first channel.
  const int64_t channels = std::ranges::max(ops, {}, [](const OwnedOp& owned) {
                             return owned.op.channels;
                           }).op.channels;
  const int64_t tile = RoundUp(kValuesAtATime, channels);
  Scratch scratch(pool);
  const std::array between = {
      scratch.Take(tile * int64_t{sizeof(Cell)}).value(),
      scratch.Take(tile * int64_t{sizeof(Cell)}).value()};
  for (int64_t first = 0; first < count; first += tile) {
    const std::byte* from = in + first * DTypeSize(ops.front().op.from);
    for (size_t i = 0; i < ops.size(); ++i) {
      std::byte* const to = i + 1 < ops.size()
                                ? between[i % 2]
                                : out + first * DTypeSize(ops[i].op.to);
      ApplyOp(ops[i].op, std::exchange(from, to), std::min(tile, count - first),
              to);
    }
  }
}

Binding BindOps(const FieldSpec& field, std::vector<OwnedOp> ops) {
  Binding binding = {.output = {field}, .ops = ops, .row_wise = true};
  if (ops.empty()) return binding;
  binding.output[0].dtype = ops.back().op.to;
  binding.byte_table = TableOf(ops);
  binding.run = [ops = std::move(ops), table = binding.byte_table,
                 values = field.shape.value_count()](const Call& call) {
    const int64_t count = call.count * values;
    if (table != nullptr) {
      table->Apply(call.in[0], count, call.out[0]);
    } else {
      ApplyOps(ops, call.in[0], count, call.out[0], call.arena.pool());
    }
    return absl::OkStatus();
  };
  return binding;
}

Binding BindValueLoop(const FieldSpec& field, DType dtype, ValueLoop loop) {
  Binding binding = {.output = {{field.name, dtype, field.shape}},
                     .row_wise = true,
                     .reads_dynamic = true};
  if (field.shape.is_known()) {
    binding.run = [loop = std::move(loop),
                   values = field.shape.value_count()](const Call& call) {
      loop(call.in[0], call.count * values, call.out[0]);
      return absl::OkStatus();
    };
    return binding;
  }
  binding.run = [loop = std::move(loop), dtype,
                 size = DTypeSize(field.dtype)](const Call& call) {
    for (int64_t i = 0; i < call.count; ++i) {
      const DynamicTensor from = AsDynamicTensors(call.in[0])[i];
      const DynamicTensor to = AsDynamicTensors(call.out[0])[i] =
          DynamicTensor::Make(dtype, from.dims(), call.arena);
      loop(from.bytes(), from.byte_size() / size, to.bytes());
    }
    return absl::OkStatus();
  };
  return binding;
}

Function FuseValueMaps(std::shared_ptr<const FunctionDef> first,
                       std::shared_ptr<const FunctionDef> second) {
  std::string name = first->name + ", " + second->name;
  const auto bind = [first = std::move(first), second = std::move(second)](
                        const FieldSpec& field) -> absl::StatusOr<Binding> {
    MF_ASSIGN_OR_RETURN(Binding before, first->bind({field}));
    MF_ASSIGN_OR_RETURN(const Binding after, second->bind(before.output));
    before.ops.insert(before.ops.end(), after.ops.begin(), after.ops.end());
    Binding fused = BindOps(field, std::move(before.ops));
    fused.row_wise = before.row_wise && after.row_wise;
    return fused;
  };
  return PerField(std::move(name), bind, {.maps_values = true});
}

}  // namespace mirrorfeed::internal
