#include "vision/src/image_job.h"

#include <cstring>
#include <memory>

#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/scratch.h"
#include "vision/src/image_program.h"
#include "vision/src/image_reader.h"
#include "vision/src/image_rewrites.h"

namespace mirrorfeed::internal {
namespace {

// A GPU decodes all of an image, and a batch of larger ones would not fit.
constexpr int64_t kMaxPixelsForAGpu = int64_t{1} << 24;

// Sets `text` to the job, and returns the place for its bytes.
std::byte* StartJob(const ImageJob& job, int64_t bytes, Arena& arena,
                    std::string_view& text) {
  std::byte* const start = arena.Allocate(int64_t{sizeof(job)} + bytes);
  std::memcpy(start, &job, sizeof(job));
  text = {reinterpret_cast<const char*>(start), sizeof(job) + bytes};
  return start + sizeof(job);
}

absl::Status MakeJob(const ImageProgram& program,
                     const fn::DecodeOptions& options, const Call& call,
                     int64_t i) {
  const auto file = reinterpret_cast<const std::string_view*>(call.in[0])[i];
  auto& text = reinterpret_cast<std::string_view*>(call.out[0])[i];
  MF_ASSIGN_OR_RETURN(const auto reader, program.Open(file));
  const ImageSize whole = reader->size();
  MF_ASSIGN_OR_RETURN(Framing framing, program.FramingOf(whole, call, i));
  if (reader->is_baseline_jpeg() && options.channels != 4 &&
      whole.height * whole.width <= kMaxPixelsForAGpu) {
    std::memcpy(StartJob({whole, framing, /*is_jpeg=*/true}, std::ssize(file),
                         call.arena, text),
                file.data(), file.size());
    return absl::OkStatus();
  }
  Scratch scratch(call.arena.pool());
  MF_ASSIGN_OR_RETURN(const Pixels pixels,
                      ReadFramed(*reader, options, framing, scratch));
  const ImageSize size = {framing.y.size(), framing.x.size()};
  return WriteImage(
      pixels, DType::kUInt8, options.channels, framing, {},
      StartJob({size, Framing::Whole(size.height, size.width)},
               size.height * size.width * options.channels, call.arena, text),
      scratch.pool());
}

}  // namespace

ImageJob ImageJob::In(std::string_view text) {
  ImageJob job;
  std::memcpy(&job, text.data(), sizeof(job));
  job.bytes = text.substr(sizeof(job));
  return job;
}

FunctionDef DefineJobMaker(const FunctionDef& decoding) {
  FunctionDef def = decoding;
  def.rewrites = nullptr;
  const auto run = [program = std::make_shared<const ImageProgram>(
                        *ProgramOf(decoding))](const Call& call) {
    const auto options = program->decoding.value_or(fn::DecodeOptions());
    for (int64_t i = 0; i < call.count; ++i) {
      MF_RETURN_IF_ERROR(MakeJob(*program, options, call, i));
    }
    return absl::OkStatus();
  };
  def.bind = [run](const ElementSpec& input) {
    return Binding{.output = {{input[0].name, DType::kString}}, .run = run};
  };
  return def;
}

}  // namespace mirrorfeed::internal
