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

add_library(sandfork_test_support OBJECT support/main.cpp support/support.cpp)
target_include_directories(sandfork_test_support PUBLIC .)
target_link_libraries(sandfork_test_support PUBLIC sandfork_environments sandfork_local GTest::gmock)
# They wait on sandboxes, not on their own code, and this halves the time to build them.
target_compile_options(sandfork_test_support PUBLIC -O0)
target_precompile_headers(sandfork_test_support PRIVATE ${SANDFORK_STANDARD_HEADERS} <gmock/gmock.h>)

# A program of their own, since they run in other namespaces than the rest.
file(GLOB world_tests CONFIGURE_DEPENDS world/*.cpp)
sandfork_program(sandfork-world-tests FOLDER ${SANDFORK_PROGRAM_FOLDER}
  SOURCES ${world_tests} USES sandfork_test_support sandfork_ray)

file(GLOB contract_tests CONFIGURE_DEPENDS contract/*.cpp)
add_library(sandfork_contract_tests OBJECT ${contract_tests})
target_link_libraries(sandfork_contract_tests PUBLIC sandfork_test_support)

# So are these, which need a Docker daemon, and are the same for every user.
file(GLOB remote_tests CONFIGURE_DEPENDS remote/*.cpp)
sandfork_program(sandfork-remote-tests FOLDER ${SANDFORK_PROGRAM_FOLDER}
  SOURCES apps/e2b_server/served.cpp ${remote_tests}
  USES sandfork_contract_tests sandfork_test_support sandfork_evals sandfork_providers)
target_compile_definitions(sandfork-remote-tests
  PRIVATE SANDFORK_MOCKS="${CMAKE_CURRENT_SOURCE_DIR}/remote/mocks")
add_dependencies(sandfork-remote-tests sandfork example-anywhere)

configure_file(evals/report/browser.py ${SANDFORK_PROGRAM_FOLDER}/browser.py COPYONLY)
file(GLOB_RECURSE tests CONFIGURE_DEPENDS *_test.cpp)
list(REMOVE_ITEM tests ${world_tests} ${contract_tests} ${remote_tests})
sandfork_program(sandfork-tests FOLDER ${SANDFORK_PROGRAM_FOLDER}
  SOURCES support/crash.cpp support/own_store.cpp support/tar.cpp agents/agent_project.cpp
          apps/e2b_server/served.cpp ${tests}
  USES sandfork_contract_tests sandfork_test_support sandfork_bench sandfork_cli sandfork_evals
       sandfork_guest sandfork_relay sandfork_e2b_server fmt::fmt-header-only
       ${RAPIDCHECK_LIBRARY} sandfork_archive PkgConfig::seccomp)
add_dependencies(sandfork-tests
  sandfork sandfork-editor sandfork-probe sandfork-remote-tests sandfork-world-tests
  example-branches example-own-provider)

foreach(target sandfork_contract_tests sandfork-world-tests sandfork-remote-tests sandfork-tests)
  target_precompile_headers(${target} REUSE_FROM sandfork_test_support)
  target_compile_options(${target} PRIVATE -fPIC) # The precompiled headers were built with it.
  sandfork_unity(${target})
endforeach()

# The heavy program as it is built with SANDFORK_ALL_COMMANDS off.
sandfork_program(sandfork-evals-only FOLDER ${SANDFORK_PROGRAM_FOLDER}
  SOURCES ../src/apps/cli/heavy/evals/main.cpp USES sandfork_cli_evals)
add_dependencies(sandfork-tests sandfork-evals-only)

# What scripts/sanitize runs by default. It needs neither the command nor the upper layers.
if(SANDFORK_SANITIZE)
  set(core_tests ${tests})
  list(FILTER core_tests INCLUDE REGEX
    "/tests/(api|base|exec|local|remote/guest)/")
  list(FILTER core_tests EXCLUDE REGEX "/(crash|default_image|disk_failure|model)_test.cpp$")
  sandfork_program(sandfork-core-tests FOLDER ${SANDFORK_PROGRAM_FOLDER}
    SOURCES support/own_store.cpp support/tar.cpp ${core_tests}
    USES sandfork_contract_tests sandfork_test_support sandfork_guest sandfork_relay
         ${RAPIDCHECK_LIBRARY} sandfork_archive PkgConfig::seccomp)
  add_dependencies(sandfork-core-tests sandfork-editor sandfork-probe)
  target_precompile_headers(sandfork-core-tests REUSE_FROM sandfork_test_support)
  target_compile_options(sandfork-core-tests PRIVATE -fPIC)
  sandfork_unity(sandfork-core-tests)
endif()

# The C++ blocks of README.md and docs/. They declare names again, and leave some unused.
file(GLOB_RECURSE pages CONFIGURE_DEPENDS ../docs/*.md)
add_custom_command(OUTPUT examples.inc
  COMMAND /usr/bin/python3 ${CMAKE_CURRENT_SOURCE_DIR}/manual/pages.py examples.inc
  DEPENDS manual/pages.py ../README.md ${pages})
sandfork_program(sandfork-manual FOLDER ${SANDFORK_PROGRAM_FOLDER}
  SOURCES manual/examples.cpp examples.inc USES sandfork_agents sandfork::sandfork)
target_include_directories(sandfork-manual PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(sandfork-manual PRIVATE -O0 -Wno-shadow -Wno-unused)

# scripts/test-install builds these against an installation. Here they are compiled to be linted.
file(GLOB installed_tests CONFIGURE_DEPENDS install/*.cpp)
if(installed_tests)
  add_library(sandfork_installed_tests OBJECT ${installed_tests})
  target_link_libraries(sandfork_installed_tests PRIVATE sandfork::sandfork)
  target_compile_options(sandfork_installed_tests PRIVATE -O0)
endif()

# Without libFuzzer they are only compiled, which keeps them up to date and lets them be linted.
add_custom_target(fuzzers)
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
  target_include_directories(fuzz-${name} PRIVATE ../src)
  target_link_libraries(fuzz-${name}
    PRIVATE sandfork_image_helper sandfork_diff sandfork_guest sandfork_local sandfork_relay)
  add_dependencies(fuzzers fuzz-${name})
endforeach()

# Only the parsers of the upper layers, since the whole of them would double the time to build.
if(SANDFORK_SANITIZE)
  target_sources(fuzz-text PRIVATE ../src/apps/cli/env_options.cpp ../src/apps/cli/values.cpp)
  foreach(name IN ITEMS adapters/claude_code/claude_frames adapters/codex/codex_items
                         core/events core/front_matter core/turn_ending
                         mock_model/model_wire tracing/otlp)
    target_sources(fuzz-agents PRIVATE ../src/agents/${name}.cpp)
  endforeach()
endif()
