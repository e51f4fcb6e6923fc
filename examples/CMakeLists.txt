add_executable(resumable_job resumable_job.cpp)
target_link_libraries(resumable_job PRIVATE Weft::weft)

# Only for building in this tree: Weft's warnings and sanitizers.
target_link_libraries(resumable_job PRIVATE weft_kernel_options)
