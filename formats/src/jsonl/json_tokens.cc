#include "formats/src/jsonl/json_tokens.h"

#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "base/interface/modules.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

const absl::StatusOr<const void*>& JsonModule() {
  static const auto& module = *new auto(LoadModule(
      "json", kMirrorfeedJsonVersion,
      "jsonl needs it. The wheel and the packages have it; in a checkout, run "
      "scripts/install-format-dependencies and build again",
      // Arrow exports a simdjson of its own.
      "_ZN8simdjson25get_active_implementationEv"));
  return module;
}

}  // namespace

absl::Status CheckJsonModule() { return JsonModule().status(); }

absl::Status ParseJsonLines(
    std::span<const std::string_view> lines,
    absl::FunctionRef<int32_t(std::string_view)> find,
    absl::FunctionRef<absl::Status(size_t, const JsonToken&)> visit) {
  MF_RETURN_IF_ERROR(CheckJsonModule());
  std::vector<MirrorfeedJsonText> texts;
  texts.reserve(lines.size());
  for (const std::string_view line : lines)
    texts.push_back({line.data(), line.size()});
  struct Context {
    absl::FunctionRef<int32_t(std::string_view)> find;
    absl::FunctionRef<absl::Status(size_t, const JsonToken&)> visit;
    absl::Status status = absl::OkStatus();
  } context = {find, visit};
  const MirrorfeedJsonLines call = {
      .lines = texts.data(),
      .count = texts.size(),
      .context = &context,
      .find =
          [](void* own, const char* key, size_t size) {
            return static_cast<Context*>(own)->find({key, size});
          },
      .visit =
          [](void* own, size_t line, const JsonToken* object) {
            Context& context = *static_cast<Context*>(own);
            context.status =
                CatchExceptions([&] { return context.visit(line, *object); });
            return context.status.ok();
          }};
  const char* const error =
      static_cast<const MirrorfeedJsonApi*>(*JsonModule())->parse(&call);
  if (error == nullptr) return context.status;
  return InvalidArgument("each line must be one JSON object, and '",
                         Printable(lines[0]), "' is not: ", error);
}

}  // namespace mirrorfeed::internal
