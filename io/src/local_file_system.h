#ifndef MIRRORFEED_IO_LOCAL_FILE_SYSTEM_H_
#define MIRRORFEED_IO_LOCAL_FILE_SYSTEM_H_

#include "io/interface/file_system.h"

namespace mirrorfeed::internal {

// The files on this machine, or mounted on it, through POSIX calls.
const FileSystem& LocalFileSystem();

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_IO_LOCAL_FILE_SYSTEM_H_
