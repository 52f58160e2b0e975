# How the project's own targets are compiled. Nothing here reaches a target
# that merely links them.

function(mirrorfeed_configure target)
  set_target_properties(${target} PROPERTIES
    C_STANDARD 99 C_EXTENSIONS OFF CXX_STANDARD 20 CXX_EXTENSIONS OFF CUDA_STANDARD 20
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
    MIRRORFEED_USES_INTERNALS ON)
  # Internal headers are included by their path from the root.
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})

  # No fused multiply-add, so that the CPU and the GPU round alike. Designated
  # initialisers that leave fields at their defaults are the API's style.
  set(cxx -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
  set(cuda --fmad=false -Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers
    ${MIRRORFEED_CUDA_CODE})
  if(MIRRORFEED_WERROR)
    list(APPEND cxx -Werror)
    list(APPEND cuda --Werror=all-warnings)
  endif()
  if(MIRRORFEED_SANITIZE)
    # With assertions, whatever the build type.
    list(APPEND cxx -fsanitize=${MIRRORFEED_SANITIZE} -fno-sanitize-recover=all -UNDEBUG)
    target_link_options(${target} PRIVATE -fsanitize=${MIRRORFEED_SANITIZE})
  endif()
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:C,CXX>:${cxx}>" "$<$<COMPILE_LANGUAGE:CUDA>:${cuda}>")
endfunction()

# For a target with no loop over rows or bytes. It compiles faster.
function(mirrorfeed_not_hot target)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release,RelWithDebInfo>:-O1>)
endfunction()

# The library of the current folder, with its public headers in include/.
function(mirrorfeed_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  add_library(mirrorfeed_${name} STATIC ${arg_SOURCES})
  set_property(GLOBAL APPEND PROPERTY MIRRORFEED_PARTS mirrorfeed_${name})
  mirrorfeed_configure(mirrorfeed_${name})
  set_target_properties(mirrorfeed_${name} PROPERTIES
    POSITION_INDEPENDENT_CODE ON)
  target_compile_options(mirrorfeed_${name} PRIVATE
    $<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>)
  target_compile_features(mirrorfeed_${name} PUBLIC cxx_std_20)
  target_include_directories(mirrorfeed_${name} PUBLIC include)
  target_link_libraries(mirrorfeed_${name}
    PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

function(mirrorfeed_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  mirrorfeed_configure(${name})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
endfunction()
