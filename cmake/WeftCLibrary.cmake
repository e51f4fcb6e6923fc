# weft_find_c_library(NAME): for C libraries that ship no CMake package. Defines the target
# weft_NAME, and sets NAME_FOUND.
function(weft_find_c_library name)
  find_path(${name}_INCLUDE_DIR NAMES ${name}.h lib${name}.h)
  find_library(${name}_LIBRARY NAMES ${name} ${name}-8) # PCRE2 has one for each width of character
  if(NOT ${name}_INCLUDE_DIR OR NOT ${name}_LIBRARY)
    return()
  endif()
  if(NOT TARGET weft_${name})
    add_library(weft_${name} UNKNOWN IMPORTED)
    set_target_properties(weft_${name} PROPERTIES
      IMPORTED_LOCATION "${${name}_LIBRARY}"
      INTERFACE_INCLUDE_DIRECTORIES "${${name}_INCLUDE_DIR}")
  endif()
  set(${name}_FOUND TRUE PARENT_SCOPE)
endfunction()
