# Sets mirrorfeed_release, such as 0.1.0, from the header that states it.

set(mirrorfeed_version_header
  ${CMAKE_CURRENT_LIST_DIR}/../base/include/mirrorfeed/version.h)
set_property(DIRECTORY APPEND PROPERTY
  CMAKE_CONFIGURE_DEPENDS ${mirrorfeed_version_header})
file(STRINGS ${mirrorfeed_version_header} mirrorfeed_release
  REGEX "^#define MIRRORFEED_VERSION_[A-Z]+ [0-9]+$")
list(TRANSFORM mirrorfeed_release REPLACE ".* " "")
list(JOIN mirrorfeed_release . mirrorfeed_release)
