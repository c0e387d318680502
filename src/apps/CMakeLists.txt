# The command line, and the parts that only it uses. cli/program.hpp says why it is two programs.
option(SANDFORK_ALL_COMMANDS
  "Build the remote providers, serve, bench, providers and eval --ray into the command" ON)

sandfork_library(bench FOLDERS bench USES sandfork_api PkgConfig::nettle)
sandfork_library(conformance FOLDERS conformance USES sandfork_api sandfork_http)
sandfork_library(e2b_server FOLDERS e2b_server
  USES sandfork_environments sandfork_hash sandfork_http)

sandfork_library(cli FOLDERS cli
  USES sandfork_environments sandfork_remote_state
  PRIVATE $<LINK_ONLY:sandfork_local> CLI11::CLI11 fmt::fmt-header-only)
target_compile_definitions(sandfork_cli PRIVATE SANDFORK_VERSION="${PROJECT_VERSION}")
sandfork_library(cli_evals FOLDERS cli/heavy/evals
  USES sandfork_cli sandfork_evals fmt::fmt-header-only)
sandfork_library(cli_heavy FOLDERS cli/heavy
  USES sandfork_bench sandfork_cli_evals sandfork_conformance sandfork_e2b_server
       sandfork_providers sandfork_ray)

# The option chooses only a main.cpp and what it links, so switching it recompiles no library.
if(SANDFORK_ALL_COMMANDS)
  sandfork_program(sandfork-heavy FOLDER ${SANDFORK_HELPER_FOLDER}
    SOURCES cli/heavy/main.cpp USES sandfork_cli_heavy)
  add_dependencies(sandfork-heavy sandfork-remote)
else()
  sandfork_program(sandfork-heavy FOLDER ${SANDFORK_HELPER_FOLDER}
    SOURCES cli/heavy/evals/main.cpp USES sandfork_cli_evals)
endif()
sandfork_program(sandfork FOLDER ${SANDFORK_PROGRAM_FOLDER} SOURCES cli/main.cpp USES sandfork_cli)
add_dependencies(sandfork sandfork-heavy)
