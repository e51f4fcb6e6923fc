add_executable(planner_scale)
weft_add_sources(planner_scale PLAIN planner_scale.cpp)
target_link_libraries(planner_scale PRIVATE Weft::weft)

add_executable(device_copy)
weft_add_sources(device_copy KOKKOS device_copy.cpp)
target_link_libraries(device_copy PRIVATE Weft::weft)

add_executable(keyed_steps)
weft_add_sources(keyed_steps KOKKOS keyed_steps.cpp)
target_link_libraries(keyed_steps PRIVATE Weft::weft)
