# The system's, which has the packages that scripts/test installs.
find_program(Python3_EXECUTABLE python3 HINTS /usr/bin)
find_package(Python3 3.11 REQUIRED)

# A test of the built programs. It exits with 77 to be shown as skipped.
function(mirrorfeed_program_test name script)
  add_test(NAME ${name}
    COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${environment_for_scripts}"
    SKIP_RETURN_CODE 77 TIMEOUT ${seconds_for_a_script})
endfunction()

mirrorfeed_program_test(Command command_test.py)
mirrorfeed_program_test(Mistakes mistakes_test.py)
mirrorfeed_program_test(Defaults defaults_test.py)
mirrorfeed_program_test(Splits splits_test.py)
mirrorfeed_program_test(PackedBatches packed_batches_test.py)
mirrorfeed_program_test(OrdinaryInput ordinary_input_test.py)
mirrorfeed_program_test(ChangedFiles.Restored changed_files_test.py)
mirrorfeed_program_test(Overrides overrides_test.py)
mirrorfeed_program_test(Preview preview_test.py)
mirrorfeed_program_test(Schema schema_test.py)
mirrorfeed_program_test(Streams streams_test.py)
mirrorfeed_program_test(Storage storage_test.py)
mirrorfeed_program_test(Images images_test.py)
mirrorfeed_program_test(ImageFormats image_formats_test.py)
mirrorfeed_program_test(Draws draws_test.py)
mirrorfeed_program_test(Profile profile_test.py)
mirrorfeed_program_test(Planner planner_test.py)
mirrorfeed_program_test(Launchers launchers_test.py)
mirrorfeed_program_test(Cluster cluster_test.py)
mirrorfeed_program_test(Training training_test.py)
mirrorfeed_program_test(Resume resume_test.py)
mirrorfeed_program_test(ChangedRuns changed_runs_test.py)
mirrorfeed_program_test(Tokens tokens_test.py)
mirrorfeed_program_test(Releases releases_test.py)
# A sanitizer's own memory would be counted.
if(NOT MIRRORFEED_SANITIZE)
  mirrorfeed_program_test(Memory memory_test.py)
endif()
mirrorfeed_program_test(Docs docs_test.py)
mirrorfeed_program_test(Layers layers_test.py)
mirrorfeed_program_test(Bench bench_test.py)
mirrorfeed_program_test(BenchCommand bench_command_test.py)
if(MIRRORFEED_CUDA_CODE)
  mirrorfeed_program_test(GpuCode gpu_code_test.py ${CMAKE_CUDA_COMPILER})
endif()

mirrorfeed_program_test(Conformance.Host conformance.py --devices host)
mirrorfeed_program_test(Conformance.OneThread conformance.py
  --devices host --threads 1)
mirrorfeed_program_test(Conformance.HostStaged conformance.py
  --devices host --threads 5 --path staged)
mirrorfeed_program_test(Conformance.Cuda conformance.py --devices cuda)
mirrorfeed_program_test(Conformance.CudaStaged conformance.py
  --devices cuda --path staged)

file(GLOB_RECURSE pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
add_custom_command(OUTPUT manual_code.cc DEPENDS manual.py ${pages}
  COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/manual.py manual_code.cc)
mirrorfeed_program(manual_code
  SOURCES ${CMAKE_CURRENT_BINARY_DIR}/manual_code.cc LIBRARIES mirrorfeed::mirrorfeed)
mirrorfeed_test_options(manual_code)

mirrorfeed_test(topology_test SOURCES topology_test.cc
  ${PROJECT_SOURCE_DIR}/cli/src/devices.cc
  ${PROJECT_SOURCE_DIR}/cli/src/topology.cc)

if(MIRRORFEED_HAS_MPI)
  mirrorfeed_program(own_mpi
    SOURCES own_mpi.cc LIBRARIES mirrorfeed::mirrorfeed MPI::MPI_CXX)
  mirrorfeed_test_options(own_mpi)
endif()
