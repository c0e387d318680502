sandfork_library(sandbox
  SOURCES destination.cpp dockerfile.cpp driver.cpp enums.cpp expiry.cpp files.cpp home.cpp image_name.cpp
          network.cpp network_values.cpp process.cpp provider.cpp sandbox.cpp state.cpp
          supported.cpp validate.cpp validate_network.cpp session_index.cpp variables.cpp
  USES sandfork_base sandfork_json Threads::Threads ${CMAKE_DL_LIBS})
# Another project's programs may be built anywhere. Ours must not know of the build folder, since
# they get installed.
if(NOT PROJECT_IS_TOP_LEVEL)
  set_source_files_properties(home.cpp
    PROPERTIES COMPILE_DEFINITIONS SANDFORK_BUILT_HELPERS="${SANDFORK_HELPER_FOLDER}")
endif()
