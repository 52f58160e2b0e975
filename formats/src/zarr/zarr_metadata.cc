#include "formats/src/zarr/zarr_metadata.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/interface/errors.h"
#include "formats/src/zarr/zarr_json.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// Version 3 names each thing that it lets others extend so.
struct ZarrExtension {
  explicit ZarrExtension(const ZarrJson& json)
      : name((json.is_string() ? json : json.at("name")).get<std::string>()),
        settings(json.is_string()
                     ? ZarrJson::object()
                     : json.value("configuration", ZarrJson::object())) {}

  std::string name;
  ZarrJson settings;
};

Shape ZarrRowMajorOrder(size_t rank) {
  Shape order;
  order.resize(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

// By its name in numcodecs, which version 3 shares or puts a prefix before.
absl::StatusOr<ByteCodec> ZarrCodecOf(const std::string& name,
                                      const ZarrJson& settings) {
  constexpr auto kCodecs =
      std::to_array<std::pair<std::string_view, ByteCodec::Kind>>(
          {{"blosc", ByteCodec::kBlosc},
           {"crc32c", ByteCodec::kCrc32c},
           {"fletcher32", ByteCodec::kFletcher32},
           {"gzip", ByteCodec::kGzip},
           {"lz4", ByteCodec::kNumcodecsLz4},
           {"shuffle", ByteCodec::kShuffle},
           {"zlib", ByteCodec::kZlib},
           {"zstd", ByteCodec::kZstd}});
  for (const auto& [known, kind] : kCodecs) {
    if (name != known && name != Concat("numcodecs.", known)) continue;
    if (const ZarrJson place = settings.value("location", ZarrJson());
        !place.is_null() && place != "end")
      return RefuseZarrFeature("checksum at the", place);
    return ByteCodec{kind, kind == ByteCodec::kShuffle
                               ? settings.value("elementsize", int64_t{4})
                               : 1};
  }
  return RefuseZarrFeature("codec", name);
}

// Filters that round values as they are written, and leave nothing to undo.
absl::StatusOr<bool> IsZarrRounding(const std::string& name,
                                    const ZarrJson& settings) {
  if (name == "bitround" || name == "numcodecs.bitround") return true;
  if (name != "quantize" && name != "numcodecs.quantize") return false;
  const ZarrJson stored = settings.value("astype", ZarrJson());
  if (stored.is_null() || stored == settings.value("dtype", ZarrJson()))
    return true;
  return RefuseZarrFeature("codec 'quantize' with the astype", stored);
}

absl::StatusOr<char> ZarrSeparatorOf(const ZarrJson& object, const char* name,
                                     char usual) {
  const ZarrJson given = object.value(name, ZarrJson());
  if (given.is_null()) return usual;
  if (given == "." || given == "/") return given.get<std::string>()[0];
  return RefuseZarrFeature("separator", given);
}

absl::StatusOr<ZarrMetadata> ParseZarrV2(const ZarrJson& json) {
  ZarrMetadata metadata;
  ChunkGrid& grid = metadata.grid;
  ZarrEncoding& encoding = metadata.encoding;
  MF_ASSIGN_OR_RETURN(grid.dtype, ZarrV2DTypeOf(json.at("dtype")));
  MF_ASSIGN_OR_RETURN(grid.shape, ZarrShapeOf(json, "shape"));
  MF_ASSIGN_OR_RETURN(grid.chunk_shape, ZarrShapeOf(json, "chunks"));
  MF_RETURN_IF_ERROR(grid.Check());
  MF_ASSIGN_OR_RETURN(metadata.separator,
                      ZarrSeparatorOf(json, "dimension_separator", '.'));
  encoding.is_big_endian = json.at("dtype").get<std::string>()[0] == '>';
  encoding.order = ZarrRowMajorOrder(grid.shape.size());
  const ZarrJson& order = json.at("order");
  if (order != "C" && order != "F") return RefuseZarrFeature("order", order);
  if (order == "F") std::ranges::reverse(encoding.order);
  ZarrJson codecs = json.value("filters", ZarrJson());
  if (!json.at("compressor").is_null()) codecs.push_back(json.at("compressor"));
  for (const ZarrJson& each : codecs) {
    const auto name = each.at("id").get<std::string>();
    MF_ASSIGN_OR_RETURN(const bool is_rounding, IsZarrRounding(name, each));
    if (is_rounding) continue;
    MF_ASSIGN_OR_RETURN(const ByteCodec codec, ZarrCodecOf(name, each));
    encoding.codecs.push_back(codec);
  }
  return metadata;
}

absl::Status AddZarrTranspose(const ZarrJson& settings, Shape& order) {
  MF_ASSIGN_OR_RETURN(const Shape axes, ZarrShapeOf(settings, "order"));
  if (!std::ranges::is_permutation(axes, order))
    return DataLoss("its transpose ", axes, " is no order of its axes");
  const Shape before = order;
  for (size_t i = 0; i < axes.size(); ++i) order[i] = before[axes[i]];
  return absl::OkStatus();
}

// Transposes and rounding, then `bytes`, and then codecs of bytes.
absl::StatusOr<ZarrEncoding> ParseZarrCodecs(const ZarrJson& codecs,
                                             DType dtype, size_t rank) {
  ZarrEncoding encoding = {ZarrRowMajorOrder(rank)};
  bool has_bytes = false;
  for (const ZarrJson& each : codecs) {
    const auto [name, settings] = ZarrExtension(each);
    if (name == "sharding_indexed") {
      return absl::UnimplementedError(
          "its codec 'sharding_indexed' can be read only as the array's one "
          "codec");
    }
    MF_ASSIGN_OR_RETURN(const bool is_rounding, IsZarrRounding(name, settings));
    const bool takes_values =
        is_rounding || name == "transpose" || name == "bytes";
    if (!takes_values) {
      MF_ASSIGN_OR_RETURN(const ByteCodec codec, ZarrCodecOf(name, settings));
      encoding.codecs.push_back(codec);
    }
    if (takes_values == has_bytes)
      return DataLoss("its codec '", name, "' is out of order");
    if (name == "transpose")
      MF_RETURN_IF_ERROR(AddZarrTranspose(settings, encoding.order));
    if (name != "bytes") continue;
    has_bytes = true;
    if (DTypeSize(dtype) == 1) continue;
    const ZarrJson& endian = settings.at("endian");
    if (endian != "little" && endian != "big")
      return RefuseZarrFeature("byte order", endian);
    encoding.is_big_endian = endian == "big";
  }
  if (!has_bytes) return DataLoss("it lacks the codec 'bytes'");
  return encoding;
}

// Makes the grid that of the chunks within the shards.
absl::Status ParseZarrSharding(const ZarrJson& settings,
                               ZarrMetadata& metadata) {
  ChunkGrid& grid = metadata.grid;
  const Shape shard = grid.chunk_shape;
  MF_ASSIGN_OR_RETURN(grid.chunk_shape, ZarrShapeOf(settings, "chunk_shape"));
  MF_RETURN_IF_ERROR(grid.Check());
  ZarrSharding sharding = {shard};
  for (size_t axis = 0; axis < shard.size(); ++axis) {
    if (shard[axis] % grid.chunk_shape[axis] != 0) {
      return DataLoss("chunks of ", grid.chunk_shape,
                      " do not divide shards of ", shard);
    }
    sharding.counts[axis] /= grid.chunk_shape[axis];
  }
  MF_ASSIGN_OR_RETURN(
      metadata.encoding,
      ParseZarrCodecs(settings.at("codecs"), grid.dtype, shard.size()));
  const ZarrJson& index_codecs = settings.at("index_codecs");
  MF_ASSIGN_OR_RETURN(
      sharding.index_encoding,
      ParseZarrCodecs(index_codecs, DType::kUInt64, shard.size() + 1));
  if (!std::ranges::is_sorted(sharding.index_encoding.order) ||
      std::ranges::any_of(sharding.index_encoding.codecs,
                          [](const ByteCodec& codec) {
                            return codec.kind != ByteCodec::kCrc32c;
                          }))
    return RefuseZarrFeature("index with the codecs", index_codecs);
  const ZarrJson place = settings.value("index_location", ZarrJson("end"));
  if (place != "start" && place != "end")
    return RefuseZarrFeature("index location", place);
  sharding.has_index_first = place == "start";
  metadata.sharding = std::move(sharding);
  return absl::OkStatus();
}

// A member that is not known may change what the others mean.
absl::Status CheckZarrMembers(const ZarrJson& json) {
  constexpr auto kKnown = std::to_array<std::string_view>(
      {"attributes", "chunk_grid", "chunk_key_encoding", "codecs", "data_type",
       "dimension_names", "fill_value", "node_type", "shape",
       "storage_transformers", "zarr_format"});
  for (const auto& [name, value] : json.items()) {
    if (std::ranges::count(kKnown, name) == 0 &&
        (!value.is_object() || value.value("must_understand", true)))
      return RefuseZarrFeature("extension", name);
  }
  const ZarrJson transformers = json.value("storage_transformers", ZarrJson());
  if (transformers.empty()) return absl::OkStatus();
  return RefuseZarrFeature("storage transformer",
                           ZarrExtension(transformers.at(0)).name);
}

absl::StatusOr<ZarrMetadata> ParseZarrV3(const ZarrJson& json) {
  MF_RETURN_IF_ERROR(CheckZarrMembers(json));
  ZarrMetadata metadata;
  ChunkGrid& grid = metadata.grid;
  MF_ASSIGN_OR_RETURN(grid.dtype, ZarrV3DTypeOf(json.at("data_type")));
  MF_ASSIGN_OR_RETURN(grid.shape, ZarrShapeOf(json, "shape"));
  const ZarrExtension chunks(json.at("chunk_grid"));
  if (chunks.name != "regular")
    return RefuseZarrFeature("chunk grid", chunks.name);
  MF_ASSIGN_OR_RETURN(grid.chunk_shape,
                      ZarrShapeOf(chunks.settings, "chunk_shape"));
  MF_RETURN_IF_ERROR(grid.Check());

  const ZarrExtension names(json.at("chunk_key_encoding"));
  metadata.has_name_prefix = names.name == "default";
  if (!metadata.has_name_prefix && names.name != "v2")
    return RefuseZarrFeature("chunk key encoding", names.name);
  MF_ASSIGN_OR_RETURN(metadata.separator,
                      ZarrSeparatorOf(names.settings, "separator",
                                      metadata.has_name_prefix ? '/' : '.'));

  const ZarrJson& codecs = json.at("codecs");
  if (const ZarrExtension first(codecs.at(0));
      first.name == "sharding_indexed" && codecs.size() == 1) {
    MF_RETURN_IF_ERROR(ParseZarrSharding(first.settings, metadata));
    return metadata;
  }
  MF_ASSIGN_OR_RETURN(metadata.encoding,
                      ParseZarrCodecs(codecs, grid.dtype, grid.shape.size()));
  return metadata;
}

absl::StatusOr<std::optional<ZarrMetadata>> ParseZarrNode(
    const ZarrJson& json) {
  const ZarrJson& version = json.at("zarr_format");
  if (version != 2 && version != 3)
    return RefuseZarrFeature("Zarr format", version);
  if (version == 3 && json.at("node_type") == "group") return std::nullopt;
  MF_ASSIGN_OR_RETURN(ZarrMetadata metadata,
                      version == 2 ? ParseZarrV2(json) : ParseZarrV3(json));
  MF_ASSIGN_OR_RETURN(
      metadata.fill_value,
      ZarrFillValueOf(json.at("fill_value"), metadata.grid.dtype));
  return metadata;
}

}  // namespace

std::string ZarrMetadata::NameOf(const Shape& place) const {
  const std::string between(1, separator);
  return (has_name_prefix ? "c" + between : "") + absl::StrJoin(place, between);
}

absl::StatusOr<std::optional<ZarrMetadata>> ParseZarrMetadata(
    std::string_view text) {
  try {
    MF_ASSIGN_OR_RETURN(const ZarrJson json, ParseZarrJson(text));
    return ParseZarrNode(json);
  } catch (const ZarrJson::exception& error) {
    // Without the library's number for it, and the text that it quotes.
    std::string_view reason = error.what();
    reason.remove_prefix(reason.find(']') + 2);
    return DataLoss("damaged metadata: ",
                    reason.substr(0, reason.find("; last read")));
  }
}

}  // namespace mirrorfeed::internal
