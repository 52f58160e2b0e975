#include "mirrorfeed/next_token.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "kernels/interface/simd.h"
#include "kernels/interface/value_op.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/function_def.h"

namespace mirrorfeed {
namespace internal {
namespace {

enum class TargetForm : uint8_t { kShifted, kLabels };

// Where the input has each field that has a meaning here.
struct TokenFields {
  size_t tokens = 0;
  std::optional<size_t> targets = std::nullopt;
  std::optional<size_t> segments = std::nullopt;
  std::optional<size_t> mask = std::nullopt;
};

// Casts, or copies.
void ConvertTokens(DType from, DType to, const std::byte* in, int64_t count,
                   void* out) {
  if (from == to) {
    std::memcpy(out, in, count * DTypeSize(to));
  } else {
    ApplyOp({.from = from, .to = to}, in, count, static_cast<std::byte*>(out));
  }
}

// Each rule has a loop of its own, with no branch, so that it vectorises.
template <typename T, typename HasNoLoss>
void IgnoreWhere(T* targets, int64_t count, T ignored, HasNoLoss has_no_loss) {
  RunVectorized([=] {
    for (int64_t i = 0; i < count; ++i)
      targets[i] = has_no_loss(i) ? ignored : targets[i];
  });
}

// Results 0 and 1 are the inputs and the targets, of type T. The others are the
// fields `kept`.
template <typename T>
class TargetWriter {
 public:
  TargetWriter(TargetForm form, fn::NextTokenOptions options,
               TokenFields fields, const ElementSpec& input,
               const ElementSpec& output, std::vector<size_t> kept)
      : form_(form),
        options_(std::move(options)),
        fields_(fields),
        input_(Layout::Make(input)),
        output_(Layout::Make(output)),
        kept_(std::move(kept)),
        length_(input[fields.tokens].shape.back()),
        ignored_(static_cast<T>(options_.ignore_index)) {}

  absl::Status operator()(const Call& call) const {
    const int64_t values =
        call.count * input_->spec()[fields_.tokens].shape.value_count();
    for (int64_t first = 0; first < values; first += length_)
      WriteRow(call, first);
    for (size_t i = 0; i < kept_.size(); ++i) Keep(call, kept_[i], 2 + i);
    return absl::OkStatus();
  }

 private:
  bool has_targets() const {
    return fields_.targets && form_ == TargetForm::kShifted;
  }

  void Keep(const Call& call, size_t field, size_t result) const {
    const FieldSpec& from = input_->spec()[field];
    const DType to = output_->spec()[result].dtype;
    if (from.dtype != to) {
      ConvertTokens(from.dtype, to, call.in[field],
                    call.count * from.shape.value_count(), call.out[result]);
    } else if (const int64_t bytes = call.count * input_->bytes(field)) {
      std::memcpy(call.out[result], call.in[field], bytes);
    }
  }

  template <typename Value>
  void Read(const Call& call, size_t field, int64_t first, int64_t count,
            Value* out) const {
    const DType dtype = input_->spec()[field].dtype;
    ConvertTokens(dtype, DTypeOf<Value>(),
                  call.in[field] + first * DTypeSize(dtype), count, out);
  }

  void WriteRow(const Call& call, int64_t first) const {
    T* const inputs = reinterpret_cast<T*>(call.out[0]) + first;
    T* const targets = reinterpret_cast<T*>(call.out[1]) + first;
    const int64_t pairs = length_ - 1;
    // Entry i is what follows input i. Labels lie one place later.
    T* const next = targets + (form_ == TargetForm::kLabels ? 1 : 0);
    Read(call, fields_.tokens, first, length_, inputs);
    if (fields_.targets && form_ == TargetForm::kShifted) {
      Read(call, *fields_.targets, first, length_, targets);
    } else {
      std::copy_n(inputs + 1, pairs, next);
      targets[form_ == TargetForm::kLabels ? 0 : pairs] = ignored_;
    }
    if (fields_.segments) {
      FollowSegments(
          reinterpret_cast<const int32_t*>(call.in[*fields_.segments]) + first,
          next);
    }
    const int64_t count = has_targets() ? length_ : pairs;
    if (options_.end_of_text && !options_.across_documents) {
      IgnoreWhere(next, count, ignored_,
                  [inputs, end = static_cast<T>(*options_.end_of_text)](
                      int64_t i) { return inputs[i] == end; });
    }
    // A mask lies as any targets that the row has, and otherwise as its tokens.
    if (fields_.mask)
      FollowMask(call, *fields_.mask, first + (fields_.targets ? 0 : 1), count,
                 next);
  }

  void FollowSegments(const int32_t* segments, T* next) const {
    const int64_t pairs = length_ - 1;
    if (options_.across_documents) {
      IgnoreWhere(next, pairs, ignored_, [segments](int64_t i) {
        return std::min<uint32_t>(segments[i], segments[i + 1]) == 0;
      });
    } else {
      IgnoreWhere(next, pairs, ignored_, [segments](int64_t i) {
        const int32_t following = segments[i + 1];
        return segments[i] != following || following == 0;
      });
    }
    // The segments do not tell whether the row's end is a document's end.
    const bool may_cross = !options_.across_documents && !options_.end_of_text;
    if (has_targets() && (may_cross || segments[pairs] == 0))
      next[pairs] = ignored_;
  }

  void FollowMask(const Call& call, size_t mask, int64_t first, int64_t count,
                  T* next) const {
    constexpr int64_t kAtATime = 1024;
    std::array<bool, kAtATime> has_loss;
    for (int64_t done = 0; done < count; done += kAtATime) {
      const int64_t some = std::min(kAtATime, count - done);
      Read(call, mask, first + done, some, has_loss.data());
      IgnoreWhere(next + done, some, ignored_,
                  [bytes = reinterpret_cast<const uint8_t*>(has_loss.data())](
                      int64_t i) { return bytes[i] == 0; });
    }
  }

  TargetForm form_;
  fn::NextTokenOptions options_;
  TokenFields fields_;
  LayoutPtr input_;
  LayoutPtr output_;
  std::vector<size_t> kept_;
  int64_t length_;
  T ignored_;
};

std::optional<size_t> FieldIfAny(const ElementSpec& spec,
                                 std::string_view name) {
  const auto field = std::ranges::find(spec, name, &FieldSpec::name);
  if (field == spec.end()) return std::nullopt;
  return field - spec.begin();
}

absl::Status CheckTokenFields(const TokenFields& fields,
                              const ElementSpec& input) {
  const FieldSpec& tokens = input[fields.tokens];
  for (const size_t field :
       {fields.tokens, fields.targets.value_or(fields.tokens)}) {
    const FieldSpec& list = input[field];
    if (!IsInteger(list.dtype) || list.shape.empty())
      return InvalidArgument("field ", list, " is not a list of integers");
  }
  if (fields.segments && input[*fields.segments].dtype != DType::kInt32) {
    return InvalidArgument("field ", input[*fields.segments],
                           " must be int32; cast it first");
  }
  if (fields.mask && input[*fields.mask].dtype == DType::kString)
    return InvalidArgument("the mask ", input[*fields.mask], " has no numbers");
  const auto may_agree = [](int64_t a, int64_t b) {
    return a == b || a == kUnknownDim || b == kUnknownDim;
  };
  for (const std::optional<size_t>& field :
       {fields.targets, fields.segments, fields.mask}) {
    if (field &&
        !std::ranges::equal(input[*field].shape, tokens.shape, may_agree)) {
      return InvalidArgument("field ", input[*field],
                             " must have the shape of ", tokens);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<TokenFields> FindTokenFields(const fn::NextTokenOptions& options,
                                            const ElementSpec& input) {
  TokenFields fields = {.targets = FieldIfAny(input, "targets"),
                        .segments = FieldIfAny(input, "segments"),
                        .mask = FieldIfAny(input, "loss_mask")};
  const bool has_inputs =
      !FieldIfAny(input, "tokens") && FieldIfAny(input, "inputs");
  MF_ASSIGN_OR_RETURN(
      fields.tokens,
      Annotate("`tokens`",
               FindField(input, options.tokens.value_or(
                                    has_inputs ? "inputs" : "tokens"))));
  if (options.mask) {
    MF_ASSIGN_OR_RETURN(fields.mask,
                        Annotate("`mask`", FindField(input, *options.mask)));
  }
  MF_RETURN_IF_ERROR(CheckTokenFields(fields, input));
  return fields;
}

absl::Status CheckTokenOptions(const fn::NextTokenOptions& options) {
  if (options.dtype == DType::kInt64) return absl::OkStatus();
  if (options.dtype != DType::kInt32)
    return InvalidArgument("dtype must be int64 or int32, got ", options.dtype);
  if (std::in_range<int32_t>(options.ignore_index) &&
      std::in_range<int32_t>(options.end_of_text.value_or(0)))
    return absl::OkStatus();
  return InvalidArgument("ignore_index and end_of_text must fit int32");
}

absl::StatusOr<Binding> BindNextToken(TargetForm form,
                                      const fn::NextTokenOptions& options,
                                      const ElementSpec& input) {
  MF_RETURN_IF_ERROR(CheckTokenOptions(options));
  MF_ASSIGN_OR_RETURN(const TokenFields fields,
                      FindTokenFields(options, input));
  const bool is_labels = form == TargetForm::kLabels;
  const Shape& shape = input[fields.tokens].shape;
  Binding binding = {
      .output = {{is_labels ? "input_ids" : "inputs", options.dtype, shape},
                 {is_labels ? "labels" : "targets", options.dtype, shape}},
      .row_wise = shape.size() > 1};
  std::vector<size_t> kept;
  for (size_t field = 0; field < input.size(); ++field) {
    if (field == fields.tokens || field == fields.targets ||
        field == fields.mask)
      continue;
    kept.push_back(field);
    FieldSpec& result = binding.output.emplace_back(input[field]);
    if (is_labels && result.name == "positions" && IsInteger(result.dtype))
      result = {"position_ids", options.dtype, input[field].shape};
  }
  const auto write_as = [&]<typename T>(T ignored) {
    binding.padding[binding.output[1].name] = {.dtype = options.dtype,
                                               .value = ToCell(ignored),
                                               .is_ignore_index = true};
    binding.run =
        TargetWriter<T>(form, options, fields, input, binding.output, kept);
  };
  if (options.dtype == DType::kInt64) {
    write_as(options.ignore_index);
  } else {
    write_as(static_cast<int32_t>(options.ignore_index));
  }
  return binding;
}

absl::Status CheckTokenUse(const fn::NextTokenOptions& options,
                           const Node& input, const ElementSpec& given) {
  const Properties& properties = input.properties();
  // It would not see the segments, and so train across documents.
  if (given.size() != properties.spec.size())
    return InvalidArgument("it takes no `field`; name that as `tokens`");
  const std::string mask = options.mask.value_or("loss_mask");
  if (FieldIfAny(given, "segments") ||
      (FieldIfAny(given, mask) && !properties.padding.contains(mask)))
    return absl::OkStatus();
  const Node* const padder = FindNode(input, [](const Node& node) {
    return node.is(StageKind::kPack) ||
           (node.traits().pads &&
            !IsKnown(node.inputs()[0]->properties().spec));
  });
  return padder == nullptr
             ? absl::OkStatus()
             : InvalidArgument("it cannot tell the padding of ",
                               padder->label(),
                               " from tokens; put it before that stage");
}

Function NextTokenFunction(std::string name, TargetForm form,
                           const fn::NextTokenOptions& options) {
  return MakeFunction(
      {.name = std::move(name),
       .bind =
           [form, options](const ElementSpec& input) {
             return BindNextToken(form, options, input);
           },
       .check_use =
           [options](const Node& input, const ElementSpec& given) {
             return CheckTokenUse(options, input, given);
           },
       .constants = Concat(", tokens ", options.tokens.value_or(""), ", mask ",
                           options.mask.value_or(""), ", ignore_index ",
                           options.ignore_index, ", dtype ", options.dtype,
                           options.across_documents ? ", across_documents" : "",
                           options.end_of_text
                               ? Concat(", end_of_text ", *options.end_of_text)
                               : "")});
}

}  // namespace
}  // namespace internal

Function fn::NextTokenTargets(const NextTokenOptions& options) {
  return internal::NextTokenFunction("next_token_targets",
                                     internal::TargetForm::kShifted, options);
}

Function fn::NextTokenLabels(const NextTokenOptions& options) {
  return internal::NextTokenFunction("next_token_labels",
                                     internal::TargetForm::kLabels, options);
}

}  // namespace mirrorfeed
