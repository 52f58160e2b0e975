// JPEG files that cost about as much to decode as ImageNet's, made from noise.

#ifndef MIRRORFEED_BENCH_SYNTHETIC_JPEG_H_
#define MIRRORFEED_BENCH_SYNTHETIC_JPEG_H_

#include <cstdint>
#include <string>

namespace mirrorfeed::bench {

// The bytes of the file of that number: 500 x 375 pixels in about 100 KB, with
// the tint by which PlaceInClass knows it.
std::string SyntheticJpeg(int64_t file);

}  // namespace mirrorfeed::bench

#endif  // MIRRORFEED_BENCH_SYNTHETIC_JPEG_H_
