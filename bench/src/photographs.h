// The images that `images` delivers, and which file each came from.
// bench/tints.py has the method. bench/photographs.py writes the files for
// bench/compare, and synthetic_jpeg.h makes them for `mirrorfeed bench`.

#ifndef MIRRORFEED_BENCH_PHOTOGRAPHS_H_
#define MIRRORFEED_BENCH_PHOTOGRAPHS_H_

#include <array>
#include <cstdint>
#include <optional>
#include <span>

namespace mirrorfeed::bench {

inline constexpr int64_t kCropSide = 224;
inline constexpr int64_t kCropValues = kCropSide * kCropSide * 3;
inline constexpr int64_t kFilesPerClass = 16;
// Between the tints of neighbours in a class, in levels of 0 to 255.
inline constexpr double kTintStep = 3;

// ImageNet's. bench/peers/delivery.py has the same.
inline constexpr std::array<double, 3> kChannelMeans = {123.675, 116.28,
                                                        103.53};
inline constexpr std::array<double, 3> kChannelDeviations = {58.395, 57.12,
                                                             57.375};

// The place in its class of the file that a normalised HWC crop was taken from.
// Nothing, if it is blank or cannot be part of any of them.
std::optional<int64_t> PlaceInClass(std::span<const float> crop);

}  // namespace mirrorfeed::bench

#endif  // MIRRORFEED_BENCH_PHOTOGRAPHS_H_
