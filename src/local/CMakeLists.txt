# The local back end. Each folder but common/ is the code of one process.

# init/ is PID 1 inside the sandbox.
sandfork_library(init HOT FOLDERS init USES sandfork_workers)
if(SANDFORK_SANITIZE)
  sandfork_program(sandfork-init IN_SANDBOX FOLDER ${SANDFORK_HELPER_FOLDER}
    SOURCES init/main.cpp USES sandfork_init sandfork_workers sandfork_base)
else()
  # Init is the keeper's program under another name, so that the two share one libc in memory.
  add_library(sandfork-init OBJECT init/main.cpp)
  target_link_libraries(sandfork-init PRIVATE sandfork_init)
  file(MAKE_DIRECTORY ${SANDFORK_HELPER_FOLDER})
  file(CREATE_LINK sandfork-keeper ${SANDFORK_HELPER_FOLDER}/sandfork-init SYMBOLIC)
endif()

# common/ is used by several of the processes on the host.
add_executable(sandfork_compile_seccomp common/isolation/seccomp/main.cpp)
target_link_libraries(sandfork_compile_seccomp PRIVATE sandfork_base PkgConfig::seccomp)
add_custom_command(OUTPUT seccomp_filters.inc
  COMMAND sandfork_compile_seccomp seccomp_filters.inc DEPENDS sandfork_compile_seccomp)
sandfork_library(isolation FOLDERS common/isolation USES sandfork_init)
target_sources(sandfork_isolation PRIVATE seccomp_filters.inc)
target_include_directories(sandfork_isolation PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
sandfork_library(store HOT FOLDERS common/store USES sandfork_isolation sandfork_records)
sandfork_library(network FOLDERS common/network USES sandfork_api)

# snapshotter/ runs in a fork of the keeper.
sandfork_library(snapshotter HOT FOLDERS snapshotter USES sandfork_store)
sandfork_library(keeper HOT FOLDERS keeper
  USES sandfork_network sandfork_processes sandfork_snapshotter)
sandfork_program(sandfork-keeper STATIC FOLDER ${SANDFORK_HELPER_FOLDER}
  SOURCES keeper/main.cpp USES sandfork_keeper)

sandfork_library(relay FOLDERS relay
  USES sandfork_hash sandfork_http sandfork_network PRIVATE OpenSSL::Crypto)
sandfork_program(sandfork-relay FOLDER ${SANDFORK_HELPER_FOLDER}
  SOURCES relay/main.cpp USES sandfork_relay)

sandfork_library(store_helper HOT FOLDERS store_helper USES sandfork_diff sandfork_store)
sandfork_program(sandfork-store STATIC FOLDER ${SANDFORK_HELPER_FOLDER}
  SOURCES store_helper/main.cpp USES sandfork_store_helper)

sandfork_library(image_helper FOLDERS image_helper
  USES sandfork_archive sandfork_hash sandfork_store)
sandfork_program(sandfork-image FOLDER ${SANDFORK_HELPER_FOLDER}
  SOURCES image_helper/main.cpp USES sandfork_image_helper)
sandfork_helper_files(image_helper build-default-image)

# client/ runs in the user's program. It reads the image helper's protocol, and links none of it.
sandfork_library(local FOLDERS client USES sandfork_exec_client sandfork_keeper)
target_include_directories(sandfork_local PUBLIC ${PROJECT_BINARY_DIR}/headers/image_helper)
add_dependencies(sandfork_local
  sandfork-keeper sandfork-init sandfork-image sandfork-relay sandfork-store)
