# The command line, and the parts that only it uses.
sandfork_library(bench FOLDERS bench USES sandfork_api PkgConfig::nettle)
sandfork_library(conformance FOLDERS conformance USES sandfork_api sandfork_http)
sandfork_library(e2b_server FOLDERS e2b_server
  USES sandfork_environments sandfork_hash sandfork_http)

sandfork_library(cli FOLDERS cli
  USES sandfork_environments sandfork_remote_state
  PRIVATE $<LINK_ONLY:sandfork_local> CLI11::CLI11 fmt::fmt-header-only)
target_compile_definitions(sandfork_cli PRIVATE SANDFORK_VERSION="${PROJECT_VERSION}")
sandfork_library(cli_heavy FOLDERS cli/heavy
  USES sandfork_bench sandfork_cli sandfork_conformance sandfork_e2b_server sandfork_providers
       sandfork_ray fmt::fmt-header-only)

sandfork_program(sandfork-heavy FOLDER ${SANDFORK_HELPER_FOLDER}
  SOURCES cli/heavy/main.cpp USES sandfork_cli_heavy)
sandfork_program(sandfork FOLDER ${SANDFORK_PROGRAM_FOLDER} SOURCES cli/main.cpp USES sandfork_cli)
add_dependencies(sandfork sandfork-heavy sandfork-remote)
