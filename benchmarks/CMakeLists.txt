add_executable(planner_scale)
weft_add_sources(planner_scale PLAIN planner_scale.cpp)
target_link_libraries(planner_scale PRIVATE Weft::weft)
