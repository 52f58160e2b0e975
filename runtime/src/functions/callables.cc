// Users' callables as functions.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/access.h"
#include "base/interface/errors.h"
#include "mirrorfeed/function.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/function_def.h"
#include "runtime/interface/tables/specs.h"
#include "runtime/src/tables/row_writer.h"

namespace mirrorfeed {
namespace internal {
namespace {

// The input whose dimensions the unknown ones of `output` follow.
const FieldSpec& ModelOf(const FieldSpec& output, const ElementSpec& input) {
  const auto namesake = std::ranges::find(input, output.name, &FieldSpec::name);
  return namesake != input.end() && !namesake->shape.empty() ? *namesake
                                                             : input[0];
}

absl::StatusOr<ElementSpec> OutputSpec(
    const std::optional<ElementSpec>& declared, bool resizes,
    ElementSpec input) {
  std::erase(input, KeyField());
  if (!declared)
    return resizes ? absl::StatusOr<ElementSpec>(
                         InvalidArgument("`resizes` needs `output`"))
                   : input;
  MF_RETURN_IF_ERROR(ValidateDeclaredSpec(*declared));
  if (resizes) return *declared;
  ElementSpec output = *declared;
  for (FieldSpec& field : output) {
    const FieldSpec& model = ModelOf(field, input);
    const bool follows_all =
        model.name == field.name && model.shape.size() == field.shape.size();
    for (size_t axis = 0; axis < field.shape.size(); ++axis) {
      if (field.shape[axis] != kUnknownDim) continue;
      if (model.shape.empty() || (axis > 0 && !follows_all)) {
        return InvalidArgument(
            "output ", field,
            " may leave only its first dimension unknown, to follow that of ",
            model, "; for any other, set `resizes`");
      }
      field.shape[axis] = model.shape[axis];
    }
  }
  return output;
}

// Beside an image and a list of dynamic tensors, nobody means a new list to be
// as long as the image is high.
absl::Status CheckNewLists(const ElementSpec& output,
                           const ElementSpec& input) {
  const auto is_list = [](const FieldSpec& field) {
    return !field.shape.empty() && field.shape[0] < 0;
  };
  const auto list = std::ranges::find_if(input, is_list);
  for (const FieldSpec& field : output) {
    const FieldSpec& model = ModelOf(field, input);
    if (!is_list(field) || model.name == field.name || is_list(model) ||
        list == input.end())
      continue;
    return InvalidArgument("the first dimension of output ", field,
                           " could follow that of ", model, " or of ", *list,
                           "; set `resizes`, and give it its shape");
  }
  return absl::OkStatus();
}

Function UsersFunction(CallableOptions options, Binder bind) {
  if ((options.save == nullptr) != (options.restore == nullptr)) {
    bind = [](const ElementSpec&) -> absl::StatusOr<Binding> {
      return InvalidArgument("set both save and restore, or neither");
    };
  }
  UseCheck check_use = nullptr;
  if (options.output && !options.resizes) {
    check_use = [output = *options.output](const Node& /*input*/,
                                           const ElementSpec& given) {
      return CheckNewLists(output, given);
    };
  }
  return MakeFunction({.name = std::move(options.name),
                       .bind = std::move(bind),
                       .check_use = std::move(check_use),
                       .pure = options.pure,
                       .is_users = true,
                       .costly = true,
                       .save = std::move(options.save),
                       .restore = std::move(options.restore)});
}

using Driver = absl::Status (*)(const Function::Callable&, const Layout& in,
                                const OutputRules& out, const Call&);

absl::Status CallOnStack(const Function::Callable& callable, const Layout& in,
                         const OutputRules& out, const Call& call) {
  RowWriter row_writer(out, call.out, call.count, call.arena, call.in);
  MF_RETURN_IF_ERROR(
      callable(Access::Make<ElementView>(in.spec(), call.in.data(), call.count),
               row_writer.All()));
  return row_writer.CheckWritten();
}

absl::Status CallOnEach(const Function::Callable& callable, const Layout& in,
                        const OutputRules& out, const Call& call) {
  absl::InlinedVector<const std::byte*, 8> pointers(call.in.begin(),
                                                    call.in.end());
  // Copies, which the compiler need not load again after each call.
  const std::span<const std::byte*> from = pointers;
  const int64_t count = call.count;
  Call::Progress* const progress = call.progress;
  const bool has_required = !out.required.empty();

  const auto element =
      Access::Make<ElementView>(in.spec(), from.data(), std::nullopt);
  RowWriter row_writer(out, call.out, count, call.arena, call.in);
  for (int64_t i = 0; i < count; ++i) {
    MF_RETURN_IF_ERROR(callable(element, row_writer.Next()));
    if (has_required) MF_RETURN_IF_ERROR(row_writer.CheckWritten());
    for (size_t f = 0; f < from.size(); ++f) from[f] += in.bytes(f);
    if (progress == nullptr) continue;
    ++progress->done;
    if (progress->stop.stop_requested()) break;
  }
  return absl::OkStatus();
}

Function Driven(Driver drive, Function::Callable callable,
                CallableOptions options) {
  Binder bind = [drive, declared = options.output, resizes = options.resizes,
                 shared =
                     std::make_shared<Function::Callable>(std::move(callable))](
                    const ElementSpec& input) -> absl::StatusOr<Binding> {
    if (*shared == nullptr) return InvalidArgument("the callable is null");
    if (resizes && drive == CallOnStack)
      return InvalidArgument(
          "the fields of a stack cannot be resized; use OnElement");
    MF_ASSIGN_OR_RETURN(const ElementSpec output,
                        OutputSpec(declared, resizes, input));
    return Binding{
        .output = output,
        .run = [drive, shared, in = Layout::Make(input),
                out = OutputRules(Layout::Make(output), input)](
                   const Call& call) { return drive(*shared, *in, out, call); },
        .reports_progress = drive == CallOnEach && IsKnown(input)};
  };
  return UsersFunction(std::move(options), std::move(bind));
}

}  // namespace
}  // namespace internal

Function Function::OnElement(Callable callable, CallableOptions options) {
  return internal::Driven(internal::CallOnEach, std::move(callable),
                          std::move(options));
}

Function Function::OnStack(Callable callable, CallableOptions options) {
  return internal::Driven(internal::CallOnStack, std::move(callable),
                          std::move(options));
}

Function Function::Predicate(std::function<bool(const ElementView&)> keeps,
                             CallableOptions options) {
  using internal::Binding;
  return internal::UsersFunction(
      std::move(options),
      [shared = std::make_shared<decltype(keeps)>(std::move(keeps))](
          const ElementSpec& input) -> absl::StatusOr<Binding> {
        if (*shared == nullptr)
          return internal::InvalidArgument("the callable is null");
        // This name is free, since the result takes that field's place.
        const std::string& name = input[0].name;
        const auto judge = [shared, name](const ElementView& in,
                                          const ElementWriter& out) {
          *out[name].data<bool>() = (*shared)(in);
          return absl::OkStatus();
        };
        return OnElement(judge, {.output = {{{name, DType::kBool}}}})
            .def()
            ->bind(input);
      });
}

Function Function::OnValues(DType in, DType out, CallableOptions options,
                            ValueLoop loop) {
  using internal::Binding;
  return internal::UsersFunction(
      std::move(options),
      [in, out, shared = std::make_shared<ValueLoop>(std::move(loop))](
          const ElementSpec& input) -> absl::StatusOr<Binding> {
        if (input.size() != 1 || input[0].dtype != in) {
          return internal::InvalidArgument(
              "the callable takes one field of ", in, ", but is given ", input,
              input.size() != 1 ? "; name the field in MapOptions" : "");
        }
        return Binding{.output = {{input[0].name, out, input[0].shape}},
                       .run =
                           [shared, values = input[0].shape.value_count()](
                               const internal::Call& call) {
                             (*shared)(call.in[0], call.count* values,
                                       call.out[0]);
                             return absl::OkStatus();
                           },
                       .row_wise = true};
      });
}

}  // namespace mirrorfeed
