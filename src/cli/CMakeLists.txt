sandfork_library(cli
  SOURCES agent_commands.cpp bench_commands.cpp commands.cpp completion_commands.cpp
          copy_commands.cpp create_options.cpp diff_commands.cpp doctor_commands.cpp
          env_options.cpp environment_commands.cpp exec_commands.cpp foreground.cpp image_commands.cpp
          inspect_commands.cpp json.cpp network_commands.cpp network_options.cpp network_report.cpp
          output.cpp parser.cpp process_commands.cpp program.cpp project.cpp providers.cpp
          sandbox_commands.cpp serve_commands.cpp signals.cpp snapshot_commands.cpp
          storage_commands.cpp values.cpp
  USES sandfork_common sandfork::sandfork sandfork_environment)
target_link_libraries(sandfork_cli
  PRIVATE CLI11::CLI11 fmt::fmt-header-only nlohmann_json::nlohmann_json)
set_source_files_properties(program.cpp
  PROPERTIES COMPILE_DEFINITIONS SANDFORK_VERSION="${PROJECT_VERSION}")

sandfork_program(sandfork-heavy FOLDER ${SANDFORK_HELPER_FOLDER}
  SOURCES heavy/agent.cpp heavy/bench.cpp heavy/eval.cpp heavy/main.cpp heavy/providers.cpp
          heavy/ranking.cpp heavy/runs.cpp heavy/serve.cpp heavy/summary.cpp heavy/transcript.cpp
  USES sandfork_bench sandfork_cli sandfork_cluster sandfork_conformance sandfork_evals
       sandfork_providers sandfork_server fmt::fmt-header-only)
sandfork_program(sandfork FOLDER ${SANDFORK_PROGRAM_FOLDER} SOURCES main.cpp USES sandfork_cli)
add_dependencies(sandfork sandfork-heavy sandfork-remote)
