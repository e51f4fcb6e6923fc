# Finds Kokkos 3.4 or later, and sets Kokkos_FOUND.
find_package(Kokkos QUIET)
if(NOT Kokkos_FOUND)
  return()
endif()
if(Kokkos_VERSION VERSION_LESS 3.4)
  message(FATAL_ERROR "Weft needs Kokkos 3.4 or later, and found ${Kokkos_VERSION} in "
                      "${Kokkos_DIR}; set Kokkos_ROOT to a newer one")
endif()

# Debian's Kokkos, which is part of its Trilinos, names an include folder that does not exist.
get_target_property(weft_kokkos_includes Kokkos::kokkos INTERFACE_INCLUDE_DIRECTORIES)
if(weft_kokkos_includes AND Kokkos_INCLUDE_DIRS
   AND NOT EXISTS "${weft_kokkos_includes}/Kokkos_Core.hpp")
  set_target_properties(Kokkos::kokkos PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${Kokkos_INCLUDE_DIRS}")
endif()
