#include "vision/src/image_program.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "base/interface/access.h"
#include "base/interface/errors.h"
#include "kernels/interface/reframe.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/value_ops.h"
#include "runtime/interface/tables/dynamic_tensor.h"
#include "runtime/interface/tables/scratch.h"
#include "vision/src/image_rewrites.h"

namespace mirrorfeed::internal {
namespace {

std::string NameOf(const ImageProgram& program) {
  std::vector<std::string> parts;
  if (const std::optional<fn::DecodeOptions>& options = program.decoding) {
    parts.push_back(Concat("decode_image",
                           options->channels == 1 ? " to grey" : "",
                           options->channels == 4 ? " with alpha" : "",
                           options->dtype == DType::kUInt16 ? " as uint16" : "",
                           options->exif_orientation ? " upright" : "",
                           options->reduced_scale ? " at reduced scale" : ""));
  }
  for (const Reframing& step : program.reframings) parts.push_back(step.name);
  for (const auto& map : program.value_maps) parts.push_back(map->name);
  if (program.layout() == ImageLayout::kChw) parts.emplace_back("layout chw");
  if (program.layout() == ImageLayout::kHw) parts.emplace_back("layout hw");
  if (program.is_planar) parts.emplace_back("channels first");
  return absl::StrJoin(parts, ", ");
}

// The image that the reframings are given, or each of its planes.
absl::StatusOr<FieldSpec> SourceImage(const ImageProgram& program,
                                      const FieldSpec& field) {
  if (!program.decoding) {
    if (field.dtype == DType::kString)
      return InvalidArgument("field ", field,
                             " is not an image; decode_image comes first");
    const ImageLayout layout = program.layout();
    const Shape& shape = field.shape;
    if (shape.size() != (layout == ImageLayout::kHw ? 2 : 3)) {
      constexpr std::array kAxes = {"[height, width, channels]",
                                    "[channels, height, width]",
                                    "[height, width]"};
      return InvalidArgument(
          "field ", field, " is not ", kAxes[static_cast<int>(layout)],
          "; apply this before any batch, and for an image with no channel "
          "axis, give `layout: hw`");
    }
    if (layout == ImageLayout::kHwc) return field;
    return FieldSpec{
        field.name, field.dtype, {shape.end()[-2], shape.back(), 1}};
  }
  const int64_t channels = program.decoding->channels;
  if (channels != 1 && channels != 3 && channels != 4)
    return InvalidArgument("channels must be 1, 3 or 4, got ", channels);
  const DType dtype = program.decoding->dtype;
  if (dtype != DType::kUInt8 && dtype != DType::kUInt16)
    return InvalidArgument("dtype must be uint8 or uint16, got ", dtype);
  if (field.dtype != DType::kString || !field.shape.empty())
    return InvalidArgument("field ", field,
                           " is not one string; decode before any batch");
  return FieldSpec{field.name, dtype, {kUnknownDim, kUnknownDim, channels}};
}

// With no layout given, a wrong guess at the axes would be silent.
absl::Status CheckIsPlainImage(const Node& input, const ElementSpec& given) {
  const FieldSpec& field = given[0];
  if (field.dtype == DType::kString || field.shape.size() != 3)
    return absl::OkStatus();  // Binding says what is wrong with it.
  if (input.properties().is_batch) {
    return InvalidArgument(
        "field ", field,
        " is a batch, not [height, width, channels]; apply this before the "
        "batch, with `layout: hw` if images have no channel axis");
  }
  const int64_t channels = field.shape.back();
  if (channels == 1 || channels == 3 || channels == 4) return absl::OkStatus();
  return InvalidArgument(
      "field ", field,
      " is not plainly [height, width, channels], with 1, 3 or 4 channels; "
      "give `layout: chw` if its channels come first, or else `layout: hwc`");
}

// A size that is unknown may stay so.
absl::StatusOr<ImageSize> SizeAfter(const Reframing& step, ImageSize size) {
  MF_RETURN_IF_ERROR(step.mistake);
  if (size.height == kUnknownDim || size.width == kUnknownDim)
    return step.size.value_or(step.resizes ? ImageSize{kUnknownDim, kUnknownDim}
                                           : size);
  if (size.height == 0 || size.width == 0)
    return InvalidArgument("the image has no pixels");
  MF_RETURN_IF_ERROR(CheckPixelLimit(size));
  Framing framing = Framing::Whole(size.height, size.width);
  auto any = Access::Make<Random>(0, 0);
  MF_RETURN_IF_ERROR(step.apply(framing, any));
  return ImageSize{framing.y.size(), framing.x.size()};
}

Shape ImageShape(ImageSize size, int64_t channels, bool is_planar) {
  return is_planar ? Shape{channels, size.height, size.width}
                   : Shape{size.height, size.width, channels};
}

// A program, fitted to its field.
struct BoundProgram {
  absl::Status operator()(const Call& call) const {
    for (int64_t i = 0; i < call.count; ++i)
      MF_RETURN_IF_ERROR(RunOne(call, i));
    return absl::OkStatus();
  }

  absl::Status RunOne(const Call& call, int64_t i) const {
    const int64_t channels = source.shape[2];
    Scratch scratch(call.arena.pool());
    Framing framing;
    Pixels pixels;
    if (program->decoding) {
      MF_ASSIGN_OR_RETURN(
          const auto reader,
          program->Open(
              reinterpret_cast<const std::string_view*>(call.in[0])[i]));
      MF_ASSIGN_OR_RETURN(framing, program->FramingOf(reader->size(), call, i));
      MF_ASSIGN_OR_RETURN(
          pixels, ReadFramed(*reader, *program->decoding, framing, scratch));
    } else {
      MF_ASSIGN_OR_RETURN(
          framing,
          program->FramingOf({source.shape[0], source.shape[1]}, call, i));
      pixels = {
          call.in[0] + i * planes * FieldBytes(source.dtype, source.shape),
          FieldBytes(source.dtype, source.shape.Row())};
    }
    std::byte* out = call.out[0] + i * FieldBytes(result.dtype, result.shape);
    if (IsDynamic(result.shape)) {
      const Shape shape = ImageShape({framing.y.size(), framing.x.size()},
                                     channels, program->is_planar);
      out = (*AsDynamicTensors(out) =
                 DynamicTensor::Make(result.dtype, shape, call.arena))
                .bytes();
    }
    for (int64_t plane = 0; plane < planes; ++plane) {
      if (plane > 0) {
        pixels.data += FieldBytes(source.dtype, source.shape);
        out += FieldBytes(result.dtype, result.shape.Row());
      }
      MF_RETURN_IF_ERROR(WriteImage(pixels, source.dtype, channels, framing,
                                    finish, out, scratch.pool()));
    }
    return absl::OkStatus();
  }

  std::shared_ptr<const ImageProgram> program;
  FieldSpec source;
  FieldSpec result;
  ImageFinish finish;
  // Each is framed as an image of one channel, unless there is just one.
  int64_t planes = 1;
};

absl::StatusOr<Binding> BindProgram(
    const std::shared_ptr<const ImageProgram>& program,
    const FieldSpec& field) {
  MF_ASSIGN_OR_RETURN(const FieldSpec source, SourceImage(*program, field));
  ImageSize size = {source.shape[0], source.shape[1]};
  for (const Reframing& step : program->reframings) {
    if (step.resizes && !CanResample(source.dtype))
      return InvalidArgument(
          "only uint8, uint16 and float32 are resized; cast field ", field,
          " first");
    MF_ASSIGN_OR_RETURN(size, SizeAfter(step, size));
  }
  const int64_t channels = source.shape[2];
  MF_ASSIGN_OR_RETURN(std::vector<OwnedOp> ops,
                      program->OpsOn({field.name, source.dtype,
                                      ImageShape(size, channels, false)}));
  FieldSpec result = {field.name, ops.empty() ? source.dtype : ops.back().op.to,
                      ImageShape(size, channels, program->is_planar)};
  const bool has_planes = program->layout() == ImageLayout::kChw;
  const int64_t planes = has_planes ? field.shape[0] : 1;
  if (has_planes) result.shape = ImageShape(size, planes, true);
  if (program->layout() == ImageLayout::kHw) result.shape.pop_back();
  ImageFinish finish = {.ops = std::move(ops), .is_planar = program->is_planar};
  if (source.dtype == DType::kUInt8 && !finish.ops.empty() && channels >= 1 &&
      channels <= 4) {
    finish.levels = LevelsThrough(finish.ops, channels);
  }
  return Binding{
      .output = {result},
      .run = BoundProgram{program, source, result, std::move(finish), planes}};
}

}  // namespace

std::optional<ImageProgram> ImageProgram::Then(
    const std::shared_ptr<const FunctionDef>& next) const {
  if (is_planar || layout() != ImageLayout::kHwc) return std::nullopt;
  ImageProgram both = *this;
  both.is_planar = next->puts_channels_first;
  if (next->maps_values) both.value_maps.push_back(next);
  if (next->maps_values || both.is_planar) return both;
  const ImageProgram* const later = ProgramOf(*next);
  if (later == nullptr || later->decoding || !value_maps.empty() ||
      later->layout() != ImageLayout::kHwc)
    return std::nullopt;
  const Reframing& step = later->reframings.front();
  // Two resizes round twice, and a flip before one reorders its sums.
  if (step.resizes &&
      std::ranges::any_of(reframings, [](const Reframing& earlier) {
        return earlier.resizes || earlier.mirrors;
      }))
    return std::nullopt;
  both.reframings.push_back(step);
  return both;
}

absl::StatusOr<std::vector<OwnedOp>> ImageProgram::OpsOn(
    FieldSpec image) const {
  std::vector<OwnedOp> ops;
  for (const auto& map : value_maps) {
    MF_ASSIGN_OR_RETURN(const Binding binding, map->bind({image}));
    ops.insert(ops.end(), binding.ops.begin(), binding.ops.end());
    image = binding.output[0];
  }
  return ops;
}

absl::StatusOr<std::unique_ptr<ImageReader>> ImageProgram::Open(
    std::string_view file) const {
  MF_ASSIGN_OR_RETURN(auto reader, OpenImage(file));
  return decoding->exif_orientation ? Upright(std::move(reader))
                                    : std::move(reader);
}

absl::StatusOr<Framing> ImageProgram::FramingOf(ImageSize source,
                                                const Call& call,
                                                int64_t element) const {
  Framing framing = Framing::Whole(source.height, source.width);
  auto keys = call.in.begin();
  for (const Reframing& step : reframings) {
    auto random = Access::Make<Random>(
        step.seed.value_or(0),
        step.seed ? reinterpret_cast<const int64_t*>(*++keys)[element] : 0);
    MF_RETURN_IF_ERROR(step.apply(framing, random));
  }
  return framing;
}

FunctionDef DefineImageFunction(ImageProgram program) {
  FunctionDef def = {.name = NameOf(program),
                     .keeps_values = program.value_maps.empty(),
                     .costly = true,
                     .usual_field = "image",
                     .key_ordinals = program.key_ordinals};
  for (const Reframing& step : program.reframings) {
    if (step.seed) def.seed = step.seed;
  }
  if (!program.decoding && !program.reframings[0].layout)
    def.check_use = CheckIsPlainImage;
  const auto shared = std::make_shared<const ImageProgram>(std::move(program));
  def.rewrites = std::make_shared<ImageRewrites>(shared);
  def.bind = [shared](const ElementSpec& input) {
    return BindProgram(shared, input[0]);
  };
  return def;
}

std::vector<std::byte> LevelsThrough(std::span<const OwnedOp> ops,
                                     int64_t channels) {
  std::vector<std::byte> levels;
  for (int level = 0; level < 256; ++level) {
    levels.insert(levels.end(), channels, static_cast<std::byte>(level));
  }
  if (ops.empty()) return levels;
  std::vector<std::byte> results(levels.size() * DTypeSize(ops.back().op.to));
  ApplyOps(ops, levels.data(), std::ssize(levels), results.data(),
           *MemoryPool::Unlimited());
  return results;
}

// Row by row, so that all but the result stays in the first-level cache.
absl::Status WriteImage(Pixels source, DType dtype, int64_t channels,
                        const Framing& framing, const ImageFinish& finish,
                        std::byte* out, MemoryPool& pool) {
  const auto& [ops, levels, is_planar] = finish;
  const int64_t height = framing.y.size();
  const int64_t width = framing.x.size();
  const int64_t value_bytes = DTypeSize(ops.empty() ? dtype : ops.back().op.to);
  const int64_t row_bytes = width * channels * value_bytes;
  Scratch scratch(pool);
  MF_ASSIGN_OR_RETURN(std::byte* const framed,
                      scratch.Take(width * channels * DTypeSize(dtype)));
  MF_ASSIGN_OR_RETURN(std::byte* const mapped, scratch.Take(row_bytes));
  Reframer reframer(source, dtype, channels, framing);
  for (int32_t y = 0; y < height; ++y) {
    if (!levels.empty()) {
      LookUpLevels(reframer.Row(y, framed), width, channels, levels.data(),
                   value_bytes, is_planar ? height * width : 0,
                   out + y * (is_planar ? width * value_bytes : row_bytes));
      continue;
    }
    std::byte* const finished = is_planar ? mapped : out + y * row_bytes;
    const std::byte* row = reframer.Row(y, ops.empty() ? finished : framed);
    if (!ops.empty())
      ApplyOps(ops, std::exchange(row, finished), width * channels, finished,
               pool);
    if (is_planar) {
      SplitChannels(row, width, channels, value_bytes, height * width,
                    out + y * width * value_bytes);
    } else if (row != finished) {
      std::memcpy(finished, row, row_bytes);
    }
  }
  return absl::OkStatus();
}

}  // namespace mirrorfeed::internal
