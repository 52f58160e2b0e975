# A user's project with no C++ in it. The tests copy the example here.
cmake_minimum_required(VERSION 3.25)
project(c_consumer LANGUAGES C)

find_package(mirrorfeed 0.1 REQUIRED COMPONENTS c)
add_executable(token_trainer token_trainer.c)
target_link_libraries(token_trainer PRIVATE mirrorfeed::c m)
