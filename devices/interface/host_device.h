#ifndef MIRRORFEED_DEVICES_HOST_DEVICE_H_
#define MIRRORFEED_DEVICES_HOST_DEVICE_H_

#include "devices/interface/device.h"

namespace mirrorfeed::internal {

// The back end with no GPU. Each stream is a thread, started when it is first
// given work, so ordering mistakes are as real here as on a card.
DevicePtr MakeHostDevice();

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_DEVICES_HOST_DEVICE_H_
