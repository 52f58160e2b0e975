# The module that reads URLs. It is left out if a library that it needs is missing.

find_package(CURL 7.68 QUIET)
find_package(OpenSSL 1.1.1 QUIET)
find_package(pugixml QUIET)
if(NOT (CURL_FOUND AND OPENSSL_FOUND AND pugixml_FOUND))
  message(STATUS "mirrorfeed: URLs cannot be read without libcurl, OpenSSL and pugixml, "
                 "which scripts/install-remote-dependencies installs")
  return()
endif()

mirrorfeed_module(remote
  SOURCES
    src/call.cc
    src/certificates.cc
    src/connection.cc
    src/credential_cache.cc
    src/environment.cc
    src/fetch.cc
    src/fork_guard.cc
    src/http_target.cc
    src/module.cc
    src/object.cc
    src/s3_endpoint.cc
    src/s3_listing.cc
    src/s3_target.cc
    src/url.cc
  LIBRARIES
    mirrorfeed_base absl::cleanup absl::time CURL::libcurl OpenSSL::SSL pugixml::pugixml)
mirrorfeed_not_hot(mirrorfeed_remote)
# See src/environment.cc and src/certificates.cc.
target_link_options(mirrorfeed_remote PRIVATE
  LINKER:--wrap=getenv,--wrap=X509_STORE_set_default_paths)

# scripts/get-aws puts them here. Their packages look for each other
# by the prefix path.
set(MIRRORFEED_AWS_PREFIX ${PROJECT_SOURCE_DIR}/build/aws CACHE PATH
    "Where AWS's C libraries are, for s3://")
list(PREPEND CMAKE_PREFIX_PATH ${MIRRORFEED_AWS_PREFIX})
find_package(aws-c-auth QUIET)
if(aws-c-auth_FOUND)
  target_sources(mirrorfeed_remote PRIVATE src/aws.cc)
  target_link_libraries(mirrorfeed_remote PRIVATE AWS::aws-c-auth)
  if(mirrorfeed_module_destination AND EXISTS ${MIRRORFEED_AWS_PREFIX}/licenses)
    install(DIRECTORY ${MIRRORFEED_AWS_PREFIX}/licenses/
      DESTINATION ${mirrorfeed_module_destination}/remote-licenses)
  endif()
else()
  message(STATUS "mirrorfeed: s3:// cannot be read until scripts/get-aws has been run")
  target_sources(mirrorfeed_remote PRIVATE src/aws_absent.cc)
endif()
