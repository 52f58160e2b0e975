// The release that these headers belong to, for C and C++. The build and the
// packages take their version from here.

#ifndef MIRRORFEED_VERSION_H_
#define MIRRORFEED_VERSION_H_

#define MIRRORFEED_VERSION_MAJOR 0
#define MIRRORFEED_VERSION_MINOR 2
#define MIRRORFEED_VERSION_PATCH 0

#endif  // MIRRORFEED_VERSION_H_
