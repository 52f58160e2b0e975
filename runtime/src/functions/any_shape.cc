#include "runtime/src/functions/any_shape.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/value_ops.h"
#include "runtime/interface/tables/dynamic_tensor.h"
#include "runtime/interface/tables/layout.h"
#include "runtime/interface/tables/specs.h"

namespace mirrorfeed::internal {
namespace {

bool KeepsBytes(const Binding& binding, const ElementSpec& input) {
  return binding.run == nullptr &&
         std::ranges::equal(binding.output, input, {}, &FieldSpec::shape,
                            &FieldSpec::shape);
}

// Binds the function to the shapes of each element in turn.
class Rebinder {
 public:
  Rebinder(Binder bind, const ElementSpec& input, const ElementSpec& output)
      : bind_(std::move(bind)),
        input_(Layout::Make(input)),
        output_(Layout::Make(output)) {}

  absl::Status operator()(const Call& call) const {
    ElementSpec actual = input_->spec();
    absl::InlinedVector<const std::byte*, 8> in(call.in.size());
    std::optional<Binding> binding;
    for (int64_t i = 0; i < call.count; ++i) {
      if (Open(call, i, actual, in) || !binding) {
        MF_ASSIGN_OR_RETURN(binding, BindAnyShape(bind_, actual));
      }
      const FieldPointers out =
          Place(binding->output, output_->Advanced(call.out, i), call.arena);
      if (binding->run != nullptr) {
        MF_RETURN_IF_ERROR(
            binding->run({1, in, out, call.arena, call.position + i}));
        continue;
      }
      for (size_t field = 0; field < in.size(); ++field) {
        std::memcpy(out[field], in[field],
                    FieldBytes(actual[field].dtype, actual[field].shape));
      }
    }
    return absl::OkStatus();
  }

 private:
  // Finds the shapes and values of element `i`. Returns whether a shape
  // changed.
  bool Open(const Call& call, int64_t i, ElementSpec& actual,
            std::span<const std::byte*> in) const {
    bool changed = false;
    for (size_t field = 0; field < in.size(); ++field) {
      in[field] = call.in[field] + i * input_->bytes(field);
      if (!IsDynamic(input_->spec()[field].shape)) continue;
      const DynamicTensor tensor = *AsDynamicTensors(in[field]);
      in[field] = tensor.bytes();
      if (std::ranges::equal(tensor.dims(), actual[field].shape)) continue;
      actual[field].shape = Shape(tensor.dims());
      changed = true;
    }
    return changed;
  }

  // Allocates the results whose shapes have become known.
  FieldPointers Place(const ElementSpec& actual, FieldPointers out,
                      Arena& arena) const {
    for (size_t field = 0; field < out.size(); ++field) {
      const FieldSpec& result = actual[field];
      if (!IsDynamic(output_->spec()[field].shape) || IsDynamic(result.shape))
        continue;
      out[field] = (*AsDynamicTensors(out[field]) =
                        DynamicTensor::Make(result.dtype, result.shape, arena))
                       .bytes();
    }
    return out;
  }

  Binder bind_;
  LayoutPtr input_;
  LayoutPtr output_;
};

absl::Status ApplyToDynamicTensors(std::span<const OwnedOp> ops,
                                   const Call& call) {
  for (int64_t i = 0; i < call.count; ++i) {
    const DynamicTensor from = AsDynamicTensors(call.in[0])[i];
    const DynamicTensor to = AsDynamicTensors(call.out[0])[i] =
        DynamicTensor::Make(ops.back().op.to, from.dims(), call.arena);
    ApplyOps(ops, from.bytes(),
             from.byte_size() / DTypeSize(ops.front().op.from), to.bytes(),
             call.arena.pool());
  }
  return absl::OkStatus();
}

// The rows of a ragged batch are dynamic tensors, so the function takes those.
absl::StatusOr<Binding> BindByRows(const Binder& bind,
                                   const ElementSpec& input) {
  ElementSpec dense = input;
  bool has_ragged_rows = false;
  for (FieldSpec& field : dense) {
    has_ragged_rows |= field.shape.size() > 1 && field.shape[1] == kRaggedDim;
    std::ranges::replace(field.shape, kRaggedDim, kUnknownDim);
  }
  MF_ASSIGN_OR_RETURN(Binding whole, bind(dense));
  if (!whole.row_wise) {
    return InvalidArgument("the function cannot take the ragged ", input,
                           "; apply it before the batch, or use padded_batch");
  }
  whole.reads_dynamic = false;
  if (KeepsBytes(whole, dense)) {
    for (size_t field = 0; field < input.size(); ++field)
      whole.output[field].shape = input[field].shape;
    return whole;
  }
  MF_ASSIGN_OR_RETURN(const int64_t rows, SharedFirstDim(input));
  MF_ASSIGN_OR_RETURN(
      const Binding each,
      BindAnyShape(whole.bind_rows ? whole.bind_rows : bind, RowSpec(input)));
  whole.output = StackedSpec(each.output, rows);
  if (has_ragged_rows) {
    MF_ASSIGN_OR_RETURN(whole.output, RaggedSpec(each.output, rows));
  }
  whole.ops.clear();
  whole.byte_table = nullptr;
  whole.run = nullptr;
  if (each.run == nullptr) return whole;
  whole.run = [rows, run = each.run](const Call& call) {
    return run(
        {call.count * rows, call.in, call.out, call.arena, call.position});
  };
  return whole;
}

}  // namespace

absl::StatusOr<Binding> BindAnyShape(const Binder& bind,
                                     const ElementSpec& input) {
  MF_ASSIGN_OR_RETURN(Binding binding,
                      HasRagged(input) ? BindByRows(bind, input) : bind(input));
  if (IsKnown(input) || binding.reads_dynamic || KeepsBytes(binding, input))
    return binding;
  if (!binding.ops.empty() && !HasChannels(binding.ops)) {
    binding.run = [ops = binding.ops](const Call& call) {
      return ApplyToDynamicTensors(ops, call);
    };
  } else {
    binding.run = Rebinder(bind, input, binding.output);
  }
  return binding;
}

}  // namespace mirrorfeed::internal
