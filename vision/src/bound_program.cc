#include "vision/src/bound_program.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "base/interface/access.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "vision/src/annotation_fields.h"
#include "vision/src/image_field.h"
#include "vision/src/image_job.h"

namespace mirrorfeed::internal {
namespace {

// The image that the first step is given.
absl::StatusOr<ImageField> SourceImage(const ImageProgram& program,
                                       const FieldSpec& field) {
  if (!program.decoding) {
    MF_ASSIGN_OR_RETURN(const ImageField source,
                        ImageField::Of(field, program.layout()));
    MF_RETURN_IF_ERROR(source.CheckSize());
    return source;
  }
  const int64_t channels = program.decoding->channels;
  if (!IsChannelCount(channels))
    return InvalidArgument("channels must be 1, 3 or 4, got ", channels);
  const DType dtype = program.decoding->dtype;
  if (dtype != DType::kUInt8 && dtype != DType::kUInt16)
    return InvalidArgument("dtype must be uint8 or uint16, got ", dtype);
  MF_RETURN_IF_ERROR(CheckIsOneFile(field));
  return ImageField{{{kUnknownDim, kUnknownDim}, channels, dtype},
                    ImageLayout::kHwc};
}

absl::Status InferStep(const ImageStep& step, ImageType& type) {
  MF_RETURN_IF_ERROR(step.mistake);
  return step.infer != nullptr ? step.infer(type) : absl::OkStatus();
}

// A program, fitted to its fields.
struct BoundProgram {
  absl::Status operator()(const Call& call) const {
    Scratch scratch(call.arena.pool());
    for (int64_t i = 0; i < call.count; ++i) {
      scratch.Reuse();
      MF_RETURN_IF_ERROR(RunOne(call, i, scratch));
    }
    return absl::OkStatus();
  }

  absl::Status RunOne(const Call& call, int64_t i, Scratch& scratch) const {
    AnnotatedImage image;
    std::string_view file;
    std::unique_ptr<ImageReader> reader;
    if (const auto& decoding = program->decoding) {
      file = reinterpret_cast<const std::string_view*>(call.in[0])[i];
      MF_ASSIGN_OR_RETURN(reader, OpenImage(file));
      if (decoding->exif_orientation)
        reader = ApplyExifOrientation(std::move(reader));
      image.planes.emplace_back(*reader, *decoding, scratch);
    } else {
      const std::byte* const values =
          call.in[0] +
          i * source.grid().value_count() * DTypeSize(source.type.dtype);
      for (int64_t plane = 0; plane < source.plane_count(); ++plane)
        image.planes.push_back(source.Plane(values, plane, scratch));
    }
    MF_RETURN_IF_ERROR(annotations.Read(call, i, image, scratch));

    auto keys = call.in.begin();
    for (const ImageStep& step : program->steps) {
      auto random = Access::Make<Random>(
          step.seed.value_or(0),
          step.seed ? reinterpret_cast<const int64_t*>(*++keys)[i] : 0);
      MF_RETURN_IF_ERROR(step.apply(image, random));
    }

    MF_RETURN_IF_ERROR(annotations.Write(call, i, image));
    if (program->output == ImageProgram::Output::kImage)
      return Write(call, i, image);
    MF_ASSIGN_OR_RETURN(
        reinterpret_cast<std::string_view*>(call.out[0])[i],
        MakeImageJob(
            image,
            program->output == ImageProgram::Output::kJpegJob ? file : "",
            call.arena));
    return absl::OkStatus();
  }

  absl::Status Write(const Call& call, int64_t i, AnnotatedImage& image) const {
    ImageField actual = result;
    actual.type.size = image.size();
    std::byte* const out = PlaceResult(call, 0, i, result_spec, actual.shape());
    const int64_t plane_bytes =
        actual.grid().pixel_count() * DTypeSize(actual.type.dtype);
    for (int64_t plane = 0; plane < std::ssize(image.planes); ++plane)
      MF_RETURN_IF_ERROR(
          image.planes[plane].Write(finish, out + plane * plane_bytes));
    Erase(image.erasure, actual.grid(), actual.type.dtype, out);
    return absl::OkStatus();
  }

  std::shared_ptr<const ImageProgram> program;
  ImageField source;
  ImageField result;
  FieldSpec result_spec;
  ImageFinish finish;
  AnnotationFields annotations;
};

}  // namespace

absl::StatusOr<Binding> BindProgram(
    const std::shared_ptr<const ImageProgram>& program,
    const ElementSpec& input) {
  const std::string& name = input[0].name;
  MF_ASSIGN_OR_RETURN(const ImageField source, SourceImage(*program, input[0]));
  ImageField result = source;
  ImageType& type = result.type;
  for (const ImageStep& step : program->steps) {
    if (!step.erases) MF_RETURN_IF_ERROR(InferStep(step, type));
  }

  ImageFinish finish = {.is_planar = program->is_planar};
  MF_ASSIGN_OR_RETURN(finish.ops,
                      program->OpsOn({name, type.dtype, result.shape()}));
  if (!finish.ops.empty()) {
    // For long rows, SIMD computes one operation to float32 sooner than a table
    // is read.
    constexpr int64_t kLongRow = 128;
    const bool is_quick = finish.ops.size() == 1 &&
                          finish.ops[0].op.to == DType::kFloat32 &&
                          !finish.is_planar && type.size.width >= kLongRow;
    if (!is_quick && type.dtype == DType::kUInt8 && type.channels >= 1 &&
        type.channels <= 4)
      finish.levels = MakeLookupTable(finish.ops, type.channels);
    type.dtype = finish.ops.back().op.to;
  }
  if (program->is_planar) result.layout = ImageLayout::kChw;
  if (program->erases())
    MF_RETURN_IF_ERROR(InferStep(program->steps.back(), type));

  MF_ASSIGN_OR_RETURN(AnnotationFields annotations,
                      AnnotationFields::Bind(*program, input, type.size));
  const FieldSpec result_spec = {name, type.dtype, result.shape()};
  ElementSpec output = {program->output == ImageProgram::Output::kImage
                            ? result_spec
                            : FieldSpec{name, DType::kString}};
  output.insert(output.end(), annotations.results().begin(),
                annotations.results().end());
  return Binding{
      .output = std::move(output),
      .run = BoundProgram{program, source, result, result_spec,
                          std::move(finish), std::move(annotations)}};
}

}  // namespace mirrorfeed::internal
