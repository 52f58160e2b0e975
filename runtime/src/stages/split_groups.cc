#include "runtime/src/stages/split_groups.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/checksum.h"
#include "base/interface/errors.h"
#include "devices/interface/machine.h"
#include "kernels/interface/numeric.h"
#include "kernels/interface/philox.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/executor/executor.h"
#include "runtime/interface/functions/function_def.h"
#include "runtime/src/graph/scan_field.h"

namespace mirrorfeed::internal {
namespace {

// The group of the `i`-th value. An integer has the same one in every dtype.
uint64_t GroupNumber(DType dtype, const std::byte* values, int64_t i) {
  if (dtype == DType::kString)
    return Checksum(reinterpret_cast<const std::string_view*>(values)[i]);
  uint64_t number = 0;
  VisitNumeric(dtype, [&]<typename T>(T) {
    if constexpr (std::is_integral_v<T>) {
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): a number, not text.
      number = static_cast<uint64_t>(Load<T>(values + i * sizeof(T)));
    }
  });
  return number;
}

absl::StatusOr<Binding> BindIsInPart(const PartOfGroups& groups,
                                     const FieldSpec& field) {
  if (!field.shape.empty() ||
      (!IsInteger(field.dtype) && field.dtype != DType::kString)) {
    return InvalidArgument(
        "`by` must name one integer or string, or windows right after their "
        "source; field ",
        field, " is neither");
  }
  return Binding{.output = {{field.name, DType::kBool}},
                 .run = [groups, dtype = field.dtype](const Call& call) {
                   for (int64_t i = 0; i < call.count; ++i) {
                     reinterpret_cast<bool*>(call.out[0])[i] =
                         groups.Contains(dtype, call.in[0], i);
                   }
                   return absl::OkStatus();
                 }};
}

}  // namespace

bool PartOfGroups::Contains(DType dtype, const std::byte* values,
                            int64_t i) const {
  const uint64_t number = GroupNumber(dtype, values, i);
  return part->Contains(depth == 0 ? number
                                   : PhiloxStream{depth, number}.Word64(0));
}

Function IsInPart(const PartOfGroups& groups) {
  return PerField("split", [groups](const FieldSpec& field) {
    return BindIsInPart(groups, field);
  });
}

absl::StatusOr<SelectionPtr> SelectGroups(const Node& input,
                                          const std::string& field,
                                          const PartOfGroups& groups,
                                          FailuresByPosition& failures) {
  Executor executor(AvailableCpus());
  RunContext context = {.executor = &executor};
  auto selected = std::make_shared<SelectedRuns>();
  MF_RETURN_IF_ERROR(
      ScanField(input, field, context, [&](const ScannedValue& value) {
        if (!value.failure.ok())
          failures.emplace(value.position, value.failure);
        if (!value.failure.ok() || groups.Contains(value.dtype, value.bytes, 0))
          selected->Append(value.position, 1);
        return absl::OkStatus();
      }));
  return selected;
}

absl::StatusOr<SelectionPtr> SelectTrajectories(const ArrayDef& windows,
                                                const SplitSelection& part) {
  auto selected = std::make_shared<SelectedRuns>();
  int64_t position = 0;
  int64_t trajectories = 0;
  for (const ArrayPiece& piece : windows.pieces) {
    if (!piece.damage.ok()) {
      selected->Append(position++, 1);  // So that no part misses the error.
      continue;
    }
    // Trajectories that are too short for a window count too, so that the parts
    // do not depend on the windows' length.
    int64_t count = 1;
    for (size_t axis = 0;
         axis < piece.trajectory_axes.value_or(piece.counts.size()); ++axis)
      count = SaturatingMultiply(count, piece.counts[axis]);
    for (int64_t i = 0; i < count && piece.size() > 0; ++i) {
      if (part.Contains(trajectories + i))
        selected->Append(position, piece.size() / count);
      position += piece.size() / count;
    }
    trajectories = SaturatingAdd(trajectories, count);
  }
  if (selected->CountBefore(position) > 0) return selected;
  return InvalidArgument(
      "the part has no windows, with ", trajectories,
      trajectories == 1 ? " trajectory" : " trajectories",
      " to share; to split by time, give the array a range of `rows`");
}

}  // namespace mirrorfeed::internal
