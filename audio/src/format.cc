#include <string_view>

#include "absl/status/statusor.h"
#include "audio/interface/audio_format.h"
#include "audio/src/decoder.h"
#include "audio/src/magic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/read_file.h"

namespace mirrorfeed::internal {
namespace {

// It decodes the whole file, to find any damage.
absl::StatusOr<FileInfo> InspectAudio(const InspectedFile& file) {
  if (file.compression != Compression::kNone)
    return Annotate(file.path,
                    DataLoss("it is compressed audio; decompress it first"));
  Arena arena(*MemoryPool::Unlimited());
  MF_ASSIGN_OR_RETURN(const std::string_view bytes,
                      ReadContent({file.path}, arena));
  MirrorfeedAudioShape stored = {};
  MF_RETURN_IF_ERROR(Annotate(
      file.path, DecodeSound(bytes, std::nullopt, {}, arena, stored).status()));
  Shape shape = {kUnknownDim};
  if (stored.channels > 1) shape.push_back(stored.channels);
  return FileInfo{
      .rows = 1,
      .fields = {{"audio", DType::kFloat32, shape}},
      // The stage for AudioStarter, which sees nothing of the file but this.
      .pipeline = Concat(
          "map: {fn: decode_audio, sample_rate: ", stored.sample_rate,
          ", channels: ", stored.channels, "} # ", stored.frames, " samples")};
}

StarterItems AudioStarter(const StarterInput& input) {
  return {"list_files: " + input.path, kStarterGlobalShuffle,
          "map: {fn: read_file}", "rename: {path: audio}", input.info.pipeline};
}

}  // namespace

bool IsAudio(std::string_view head) {
  if (StartsWithId3(head)) return true;
  const AudioContainer container = ContainerOf(head);
  // Any data may start with the few fixed bits of an MP3 frame.
  if (container == AudioContainer::kMp3) return !XingHeaderOf(head).empty();
  return container != AudioContainer::kUnknown;
}

Format AudioFormat() {
  return {.name = kAudioFormatName,
          .inspect = InspectAudio,
          .starter = AudioStarter};
}

}  // namespace mirrorfeed::internal
