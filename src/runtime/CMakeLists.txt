add_executable(sandfork_compile_seccomp compile_seccomp.cpp)
target_include_directories(sandfork_compile_seccomp PRIVATE ${PROJECT_BINARY_DIR}/headers/runtime)
target_link_libraries(sandfork_compile_seccomp PRIVATE sandfork_base PkgConfig::seccomp)
add_custom_command(OUTPUT seccomp_filters.inc
  COMMAND sandfork_compile_seccomp seccomp_filters.inc DEPENDS sandfork_compile_seccomp)

sandfork_library(runtime
  SOURCES cgroup.cpp cgroup_view.cpp confinement.cpp id_range.cpp launch.cpp
          outer_namespace.cpp root_filesystem.cpp seccomp_filters.inc
  USES sandfork_init)
target_include_directories(sandfork_runtime PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
