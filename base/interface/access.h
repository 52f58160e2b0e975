// The library's way to the constructors that public classes keep from users.

#ifndef MIRRORFEED_BASE_ACCESS_H_
#define MIRRORFEED_BASE_ACCESS_H_

#include <utility>

namespace mirrorfeed::internal {

// Such a class has this as a friend.
struct Access {
  template <typename T, typename... Arguments>
  static T Make(Arguments&&... arguments) {
    return T(std::forward<Arguments>(arguments)...);
  }
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_BASE_ACCESS_H_
