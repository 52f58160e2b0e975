#include "runtime/interface/tables/chunked_array.h"

#include <algorithm>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

std::string IdentityOfArray(const FoundFile& file, const std::string& name) {
  const FileStamp stamp = file.stamp.value_or(FileStamp());
  const std::string canonical = FileSystem::For(file.path).Canonical(file.path);
  return Concat(canonical.empty() ? file.path : canonical, '\0', stamp.size,
                ' ', stamp.version, ' ', name);
}

}  // namespace

absl::Status ChunkGrid::Check() const {
  // Leaves room to add offsets.
  constexpr int64_t kMaxBytes = int64_t{1} << 61;
  if (shape.empty())
    return InvalidArgument("it is a scalar, which has no rows");
  if (shape.size() > kMaxRank)
    return InvalidArgument("it has ", shape.size(), " axes; the limit is ",
                           kMaxRank);
  if (!shape.is_known() || chunk_shape.size() != shape.size() ||
      std::ranges::min(chunk_shape) < 1) {
    return DataLoss("chunks of ", chunk_shape, " do not fit an array of ",
                    shape);
  }
  for (const Shape* each : {&shape, &chunk_shape}) {
    if (SaturatingMultiply(each->value_count(), DTypeSize(dtype)) > kMaxBytes)
      return DataLoss(dtype, *each, " is too large to be read");
  }
  return absl::OkStatus();
}

Shape ChunkGrid::counts() const {
  Shape counts = shape;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    counts[axis] = CeilDivide(shape[axis], chunk_shape[axis]);
  return counts;
}

Shape ChunkGrid::PlaceOf(int64_t chunk) const {
  Shape place = counts();
  for (size_t axis = place.size(); axis-- > 0;) {
    const int64_t count = place[axis];
    place[axis] = chunk % count;
    chunk /= count;
  }
  return place;
}

ChunkedArray::ChunkedArray(ChunkGrid grid, FoundFile file,
                           const std::string& name)
    : ChunkStore(/*part_count=*/1),
      grid_(std::move(grid)),
      file_(std::move(file)),
      identity_(IdentityOfArray(file_, name)) {}

absl::StatusOr<std::shared_ptr<const void>> ChunkedArray::Decode(
    int64_t chunk, size_t /*part*/, ChunkMemory& memory) const {
  MF_ASSIGN_OR_RETURN(Buffer values, DecodeValues(chunk, memory));
  return std::make_shared<const Buffer>(std::move(values));
}

}  // namespace mirrorfeed::internal
