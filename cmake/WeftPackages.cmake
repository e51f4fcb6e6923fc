# `cpack` makes a tarball, and on Debian a .deb, in the build's folder `packages`.
set(CPACK_GENERATOR TGZ)
find_program(WEFT_DPKG_SHLIBDEPS dpkg-shlibdeps)
if(WEFT_DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()

set(CPACK_PACKAGE_NAME weft)
set(CPACK_PACKAGE_VENDOR Weft)
set(CPACK_PACKAGE_CONTACT "The Weft project" CACHE STRING "The maintainer that the .deb names")
set(CPACK_PACKAGE_DESCRIPTION
  "A device mesh, distributed checkpoints, sharded embedding tables and dataset
iteration on MPI and Kokkos: the weft command, a C++ library and Slurm scripts.")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME weft-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
if(WEFT_ON_MPICH)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS mpich)
  set(weft_mpi_package libmpich-dev)
else()
  set(CPACK_DEBIAN_PACKAGE_DEPENDS openmpi-bin)
  set(weft_mpi_package libopenmpi-dev)
endif()
# What a program needs to link the library.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "${weft_mpi_package}, libtrilinos-kokkos-dev, libcsv-dev, \
libdeflate-dev, libfmt-dev, libhwy-dev, libpcre2-dev, libutf8proc-dev, libxxhash-dev, libzstd-dev, \
zlib1g-dev")
include(CPack)
