// The module's variables, which come from the library's snapshot. `getenv` may
// crash while the trainer adds one.

#ifndef MIRRORFEED_REMOTE_SRC_ENVIRONMENT_H_
#define MIRRORFEED_REMOTE_SRC_ENVIRONMENT_H_

#include <initializer_list>
#include <string>

#include "io/interface/remote_abi.h"

namespace mirrorfeed::internal::remote {

// For all threads, since those that renew credentials serve no one call.
void UseEnvironmentOf(const MirrorfeedRemoteCall& caller);

// The first of these variables that is set and not empty, or else "".
std::string Environment(std::initializer_list<const char*> names);

// A text that changes whenever one that AWS's libraries read does.
std::string AwsVariables();

}  // namespace mirrorfeed::internal::remote

#endif  // MIRRORFEED_REMOTE_SRC_ENVIRONMENT_H_
