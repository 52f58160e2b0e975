# Turns clusters on where MPI is found, and sets MIRRORFEED_HAS_MPI.

set(MIRRORFEED_HAS_MPI OFF)
if(MIRRORFEED_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI 3 QUIET COMPONENTS CXX)
  set(MIRRORFEED_HAS_MPI ${MPI_CXX_FOUND})
endif()
message(STATUS "mirrorfeed: MPI ${MIRRORFEED_HAS_MPI}")
