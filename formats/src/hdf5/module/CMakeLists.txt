# The module that holds libhdf5.

pkg_search_module(mirrorfeed_libhdf5 QUIET IMPORTED_TARGET hdf5-serial>=1.10.5 hdf5>=1.10.5)
if(NOT mirrorfeed_libhdf5_FOUND)
  message(STATUS "mirrorfeed: HDF5 files cannot be read without libhdf5, "
                 "which scripts/install-format-dependencies installs")
  return()
endif()

mirrorfeed_module(hdf5
  SOURCES chunks.cc describe.cc driver.cc filters.cc handles.cc keys.cc module.cc
  LIBRARIES mirrorfeed_kernels absl::cleanup PkgConfig::mirrorfeed_libhdf5)
mirrorfeed_not_hot(mirrorfeed_hdf5)
