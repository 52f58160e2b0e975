# Each NAME_test.py here is the test Formats.NAME. It writes its files with the formats'
# own libraries, which scripts/get-writers installs, and reads them with the command.
set(MIRRORFEED_WRITERS_PYTHON ${PROJECT_SOURCE_DIR}/build/writers/bin/python CACHE FILEPATH
    "A Python with the packages of tests/formats/requirements.txt")

file(GLOB scripts CONFIGURE_DEPENDS *_test.py)
foreach(script IN LISTS scripts)
  string(REGEX REPLACE "^.*/(.*)_test.py$" "Formats.\\1" name ${script})
  add_test(NAME ${name} COMMAND ${MIRRORFEED_WRITERS_PYTHON} -B ${script})
  set(environment ${environment_for_scripts}
    PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli:${PROJECT_SOURCE_DIR}/tests/remote)
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77 TIMEOUT ${seconds_for_a_script})
endforeach()

file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
if(sources)
  mirrorfeed_test(formats_test SOURCES ${sources})
  add_dependencies(formats_test mirrorfeed_modules)
endif()
