add_executable(interleave interleave.c)
target_link_libraries(interleave runberm_base)
