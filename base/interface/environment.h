#ifndef MIRRORFEED_BASE_ENVIRONMENT_H_
#define MIRRORFEED_BASE_ENVIRONMENT_H_

#include <cstdlib>
#include <string>

namespace mirrorfeed::internal {

// The value of an environment variable, or empty if it is not set.
inline std::string GetEnv(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_BASE_ENVIRONMENT_H_
