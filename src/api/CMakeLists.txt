# The provider-neutral API: the handles of include/sandfork, and the values that they check.
sandfork_library(api FOLDERS . description values
  USES sandfork_base sandfork_json Threads::Threads ${CMAKE_DL_LIBS})
# A project that embeds sandfork may put its programs anywhere, so they are told where the helper
# programs are. Our own programs get installed, so they must not depend on the build folder.
if(NOT PROJECT_IS_TOP_LEVEL)
  target_compile_definitions(sandfork_api PRIVATE SANDFORK_BUILT_HELPERS="${SANDFORK_HELPER_FOLDER}")
endif()

# The records that every provider of ours keeps about sandboxes, snapshots and images.
sandfork_library(records FOLDERS records USES sandfork_api)

# Prints the API's description for scripts/generate-api. Only maintainers need it.
add_executable(sandfork-api-schema EXCLUDE_FROM_ALL description/main.cpp)
target_link_libraries(sandfork-api-schema PRIVATE sandfork_api
  sandfork::sandfork ${SANDFORK_SANITIZER_OPTIONS})
target_compile_options(sandfork-api-schema PRIVATE -O0 -g0)
