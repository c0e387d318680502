find_package(GTest CONFIG QUIET)
find_library(RAPIDCHECK_LIBRARY rapidcheck)
if(NOT TARGET GTest::gmock OR NOT RAPIDCHECK_LIBRARY)
  # The program builds without them. scripts/test installs them, and asks for the tests by name.
  return()
endif()

sandfork_program(sandfork-probe IN_SANDBOX FOLDER ${SANDFORK_PROGRAM_FOLDER}
  SOURCES support/probe.cpp)
sandfork_program(sandfork-editor IN_SANDBOX FOLDER ${SANDFORK_PROGRAM_FOLDER}
  SOURCES support/editor.cpp)

file(GLOB_RECURSE tests CONFIGURE_DEPENDS *_test.cpp)
sandfork_program(sandfork-tests FOLDER ${SANDFORK_PROGRAM_FOLDER}
  SOURCES support/crash.cpp support/main.cpp support/own_store.cpp support/support.cpp
          support/tar.cpp contract/contract.cpp ${tests}
  USES sandfork_cli sandfork_local GTest::gmock ${RAPIDCHECK_LIBRARY} LibArchive::LibArchive)
target_include_directories(sandfork-tests PRIVATE .)
# They wait on sandboxes, not on their own code, and this halves the time to build them.
target_compile_options(sandfork-tests PRIVATE -O0)
add_dependencies(sandfork-tests sandfork sandfork-editor sandfork-probe example-branches)

# Without libFuzzer they are only compiled, which keeps them up to date and lets them be linted.
file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/*.cpp)
foreach(source IN LISTS fuzzers)
  cmake_path(GET source STEM name)
  if(SANDFORK_SANITIZE)
    add_executable(fuzz-${name} ${source})
    set_target_properties(fuzz-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz-${name} OBJECT ${source})
  endif()
  target_link_libraries(fuzz-${name} PRIVATE sandfork_archives sandfork_cli sandfork_local)
endforeach()
