# The module that decompresses the chunks of HDF5 and Zarr arrays.

pkg_check_modules(mirrorfeed_compressors QUIET IMPORTED_TARGET
  blosc>=1.16 libdeflate liblz4 liblzf)
if(NOT mirrorfeed_compressors_FOUND)
  message(STATUS "mirrorfeed: compressed HDF5 and Zarr arrays cannot be read without Blosc, "
                 "libdeflate, LZ4 and LZF, which scripts/install-format-dependencies installs")
  return()
endif()

mirrorfeed_module(codecs
  SOURCES decompressors.cc
  LIBRARIES PkgConfig::mirrorfeed_compressors PkgConfig::mirrorfeed_zstd)
