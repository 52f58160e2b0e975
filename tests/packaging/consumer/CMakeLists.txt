# A user's project. The tests copy it out of the checkout.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(DEFINED GIT_URL)
  include(FetchContent)
  FetchContent_Declare(mirrorfeed GIT_REPOSITORY ${GIT_URL} GIT_TAG ${GIT_TAG})
  FetchContent_MakeAvailable(mirrorfeed)
elseif(DEFINED CHECKOUT)
  add_subdirectory(${CHECKOUT} mirrorfeed)
else()
  find_package(mirrorfeed 0.1 REQUIRED COMPONENTS ${COMPONENTS})
endif()

add_executable(main_job main_job.cc)
target_link_libraries(main_job PRIVATE mirrorfeed::mirrorfeed)
