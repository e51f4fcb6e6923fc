foreach(example recommender resumable_job)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE Weft::weft)

  # Only for building in this tree: Weft's warnings and sanitizers.
  target_link_libraries(${example} PRIVATE weft_kernel_options)
endforeach()
