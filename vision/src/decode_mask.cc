#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "mirrorfeed/images.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/function_def.h"
#include "runtime/interface/functions/strings.h"
#include "runtime/interface/tables/dynamic_tensor.h"
#include "runtime/interface/tables/scratch.h"
#include "vision/src/image_field.h"
#include "vision/src/image_reader.h"

namespace mirrorfeed {
namespace internal {
namespace {

absl::StatusOr<DynamicTensor> MaskIn(std::string_view file, Arena& arena) {
  MF_ASSIGN_OR_RETURN(const auto reader, OpenImage(file));
  DynamicTensor mask;
  const auto room = [&] {
    const auto [height, width] = reader->size();
    mask = DynamicTensor::Make(DType::kUInt16, Shape{height, width, 1}, arena);
    return reinterpret_cast<uint16_t*>(mask.bytes());
  };
  Scratch scratch(arena.pool());
  MF_RETURN_IF_ERROR(reader->ReadMask(room, scratch));
  return mask;
}

absl::StatusOr<Binding> BindDecodeMask(const ElementSpec& input) {
  const FieldSpec& field = input[0];
  MF_RETURN_IF_ERROR(CheckIsOneFile(field));
  return Binding{
      .output = {{field.name, DType::kUInt16, {kUnknownDim, kUnknownDim, 1}}},
      .run = [field](const Call& call) {
        DynamicTensor* out = AsDynamicTensors(call.out[0]);
        for (const std::string_view file : TextsOf(call, field)) {
          MF_ASSIGN_OR_RETURN(*out++, MaskIn(file, call.arena));
        }
        return absl::OkStatus();
      }};
}

}  // namespace
}  // namespace internal

Function fn::DecodeMask() {
  return internal::MakeFunction({.name = "decode_mask",
                                 .bind = internal::BindDecodeMask,
                                 .costly = true,
                                 .usual_field = "mask",
                                 .makes_mask = true});
}

}  // namespace mirrorfeed
