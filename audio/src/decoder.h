// The library's side of the module that decodes audio.

#ifndef MIRRORFEED_AUDIO_DECODER_H_
#define MIRRORFEED_AUDIO_DECODER_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "audio/src/audio_abi.h"
#include "mirrorfeed/audio.h"
#include "runtime/interface/tables/dynamic_tensor.h"

namespace mirrorfeed::internal {

inline constexpr int64_t kMaxSampleRate = 768000;
inline constexpr int64_t kMaxAudioChannels = 1024;

// Loads the module, or says how to get it.
absl::Status CheckAudioModule();

// Decodes a whole file into `arena`, at its own rate unless there is another.
// `stored` gets what its header claims, even if the rest is then damaged.
absl::StatusOr<DynamicTensor> DecodeSound(std::string_view file,
                                          std::optional<int64_t> sample_rate,
                                          const fn::DecodeAudioOptions& options,
                                          Arena& arena,
                                          MirrorfeedAudioShape& stored);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_AUDIO_DECODER_H_
