find_package(GTest CONFIG QUIET)
find_library(RAPIDCHECK_LIBRARY rapidcheck)
if(NOT TARGET GTest::gmock OR NOT RAPIDCHECK_LIBRARY)
  # The program builds without them. scripts/test installs them, and asks for the tests by name.
  return()
endif()

sandfork_program(sandfork-probe STATIC FOLDER ${SANDFORK_PROGRAM_FOLDER} SOURCES support/probe.cpp)
sandfork_program(sandfork-editor STATIC FOLDER ${SANDFORK_PROGRAM_FOLDER} SOURCES support/editor.cpp)

file(GLOB_RECURSE tests CONFIGURE_DEPENDS *_test.cpp)
sandfork_program(sandfork-tests FOLDER ${SANDFORK_PROGRAM_FOLDER}
  SOURCES support/crash.cpp support/main.cpp support/own_store.cpp support/support.cpp
          support/tar.cpp contract/contract.cpp ${tests}
  USES sandfork_cli sandfork_local GTest::gmock ${RAPIDCHECK_LIBRARY} LibArchive::LibArchive)
target_include_directories(sandfork-tests PRIVATE .)
# They wait on sandboxes, not on their own code, and this halves the time to build them.
target_compile_options(sandfork-tests PRIVATE -O0)
add_dependencies(sandfork-tests sandfork sandfork-editor sandfork-probe example-branches)
