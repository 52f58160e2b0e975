# These take seconds. scripts/test-packages runs the others.
if(MIRRORFEED_INSTALL AND PROJECT_IS_TOP_LEVEL AND NOT MIRRORFEED_SANITIZE)
  find_package(Python3 3.11 REQUIRED)
  mirrorfeed_program_test(Packaging.Archive archive_test.py)
  mirrorfeed_program_test(Packaging.Parent parent_test.py)
endif()
