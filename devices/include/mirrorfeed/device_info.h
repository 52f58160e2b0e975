// What is known of a GPU, or of the host. A plain value.

#ifndef MIRRORFEED_DEVICE_INFO_H_
#define MIRRORFEED_DEVICE_INFO_H_

#include <cstdint>
#include <string>

namespace mirrorfeed {

struct DeviceInfo {
  // "host", or such as "cuda:0".
  std::string name;
  // The CUDA device's number, or -1 for the host.
  int ordinal = -1;
  std::string model;
  int64_t memory_bytes = 0;
};

}  // namespace mirrorfeed

#endif  // MIRRORFEED_DEVICE_INFO_H_
