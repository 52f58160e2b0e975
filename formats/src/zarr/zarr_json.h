// The values in Zarr's metadata. Besides returning errors, these throw
// nlohmann's exceptions for a member that is missing or of another type.

#ifndef MIRRORFEED_FORMATS_SRC_ZARR_ZARR_JSON_H_
#define MIRRORFEED_FORMATS_SRC_ZARR_ZARR_JSON_H_

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mirrorfeed/tensor.h"

namespace mirrorfeed::internal {

using ZarrJson = nlohmann::json;

// It takes the bare NaN and Infinity that Python writes as strings.
absl::StatusOr<ZarrJson> ParseZarrJson(std::string_view text);

// "its KIND VALUE cannot be read".
absl::Status RefuseZarrFeature(std::string_view kind, const ZarrJson& value);

// The member `name` of `object`: a list of whole numbers.
absl::StatusOr<Shape> ZarrShapeOf(const ZarrJson& object, const char* name);

// From version 2's "<f4", and version 3's "float32".
absl::StatusOr<DType> ZarrV2DTypeOf(const ZarrJson& type);
absl::StatusOr<DType> ZarrV3DTypeOf(const ZarrJson& type);

// Its bytes, little-endian. Those of null are zeros.
absl::StatusOr<std::string> ZarrFillValueOf(const ZarrJson& value, DType dtype);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_ZARR_ZARR_JSON_H_
