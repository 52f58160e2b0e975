// A source of random pipelines whose fields are chunked arrays.

#include <zlib.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/zarr.h"
#include "tests/runtime/random_pipeline.h"
#include "tests/support/scratch_folder.h"

namespace mirrorfeed::test {
namespace {

// The place of the `number`-th value of `shape`, in row-major order.
Shape PlaceInShape(int64_t number, Shape shape) {
  for (size_t axis = shape.size(); axis-- > 0;)
    number /= std::exchange(shape[axis], number % shape[axis]);
  return shape;
}

// Zeros stand past the array's edge.
Array ChunkOfArray(const Array& whole, const Shape& shape, const Shape& place) {
  Array chunk = {{whole.spec.name, whole.spec.dtype, shape}};
  for (int64_t i = 0; i < shape.value_count(); ++i) {
    const Shape within = PlaceInShape(i, shape);
    int64_t number = 0;
    bool is_inside = true;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t index = place[axis] * shape[axis] + within[axis];
      is_inside &= index < whole.spec.shape[axis];
      number = number * whole.spec.shape[axis] + index;
    }
    chunk.values.push_back(is_inside ? whole.values[number] : 0);
  }
  return chunk;
}

std::string StoredChunk(const Array& chunk, bool compresses) {
  const Tensor tensor = ToTensor(chunk);
  const auto* const bytes = reinterpret_cast<const char*>(tensor.bytes());
  const uLong size = chunk.values.size() * DTypeSize(chunk.spec.dtype);
  if (!compresses) return {bytes, size};
  uLongf count = compressBound(size);
  std::string stored(count, '\0');
  compress(reinterpret_cast<Bytef*>(stored.data()), &count,
           reinterpret_cast<const Bytef*>(bytes), size);
  return stored.substr(0, count);
}

void WriteZarrArray(Dice& dice, const Array& whole,
                    const ScratchFolder& folder) {
  const auto& [name, dtype, shape] = whole.spec;
  Shape chunk_shape;
  Shape counts;
  for (const int64_t length : shape) {
    chunk_shape.push_back(dice.Between(length / 8 + 1, length + 1));
    counts.push_back(internal::CeilDivide(length, chunk_shape.back()));
  }
  // The dice fall alike with and without the module.
  const bool compresses = dice.OneIn(2) && MIRRORFEED_HAS_CODECS;
  folder.Write(
      name + "/zarr.json",
      internal::Concat(
          R"({"zarr_format": 3, "node_type": "array", "fill_value": 0, )",
          R"("data_type": ")", dtype, R"(", "shape": [)",
          absl::StrJoin(shape, ","), R"(], "chunk_key_encoding": "v2", )",
          R"("chunk_grid": {"name": "regular", "configuration": )",
          R"({"chunk_shape": [)", absl::StrJoin(chunk_shape, ","), "]}}, ",
          R"("codecs": [{"name": "bytes", "configuration": )",
          R"({"endian": "little"}})", compresses ? R"(, "numcodecs.zlib")" : "",
          "]}"));
  for (int64_t i = 0; i < counts.value_count(); ++i) {
    const Shape place = PlaceInShape(i, counts);
    folder.Write(
        name + "/" + absl::StrJoin(place, "."),
        StoredChunk(ChunkOfArray(whole, chunk_shape, place), compresses));
  }
}

}  // namespace

std::function<Dataset(const Dataset&)> RandomZarrSlices(Dice& dice,
                                                        const Arrays& fields) {
  const auto folder = std::make_shared<ScratchFolder>();
  for (const Array& field : fields) {
    if (field.spec.dtype != DType::kString)
      WriteZarrArray(dice, field, *folder);
  }
  return [folder, fields](const Dataset&) {
    std::vector<std::pair<std::string, mirrorfeed::Array>> arrays;
    for (const Array& field : fields) {
      const std::string& name = field.spec.name;
      arrays.emplace_back(name, field.spec.dtype == DType::kString
                                    ? mirrorfeed::Array(ToTensor(field))
                                    : ReadZarr(folder->path(), name).value());
    }
    return FromTensorSlices(std::move(arrays));
  };
}

}  // namespace mirrorfeed::test
