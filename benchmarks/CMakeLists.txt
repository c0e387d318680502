sandfork_program(sandfork-speed FOLDER ${SANDFORK_PROGRAM_FOLDER}
  SOURCES chroot.cpp containers.cpp floor.cpp speed.cpp
  USES sandfork_bench sandfork_providers fmt::fmt-header-only PkgConfig::seccomp)
add_dependencies(sandfork-speed sandfork)

sandfork_program(sandfork-scale FOLDER ${SANDFORK_PROGRAM_FOLDER}
  SOURCES scale.cpp USES sandfork_bench sandfork_local fmt::fmt-header-only)

sandfork_program(sandfork-agent-speed FOLDER ${SANDFORK_PROGRAM_FOLDER}
  SOURCES agents.cpp USES sandfork_agents sandfork_bench sandfork_local fmt::fmt-header-only)

sandfork_program(sandfork-call-speed FOLDER ${SANDFORK_PROGRAM_FOLDER}
  SOURCES calls.cpp USES sandfork_bench sandfork_providers fmt::fmt-header-only)

sandfork_program(sandfork-command-speed FOLDER ${SANDFORK_PROGRAM_FOLDER}
  SOURCES commands.cpp USES sandfork_bench sandfork_local)

sandfork_program(sandfork-seccomp-speed FOLDER ${SANDFORK_PROGRAM_FOLDER}
  SOURCES seccomp.cpp USES sandfork_bench sandfork_isolation fmt::fmt-header-only PkgConfig::seccomp)
# It reads the filters that the build writes for sandfork_isolation, and the lists behind them.
target_include_directories(sandfork-seccomp-speed PRIVATE
  ${PROJECT_BINARY_DIR}/src/local ${PROJECT_SOURCE_DIR}/src)
