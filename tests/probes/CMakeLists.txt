# The probe runs in images that have no C library, so it is static, which rules out the sanitizers.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(probe ${sources})
target_compile_options(probe PRIVATE -fno-sanitize=all)
target_link_options(probe PRIVATE -static -fno-sanitize=all)
set_target_properties(probe PROPERTIES POSITION_INDEPENDENT_CODE OFF)
