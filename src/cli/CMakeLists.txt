sandfork_library(cli
  SOURCES bench_commands.cpp commands.cpp completion_commands.cpp copy_commands.cpp
          create_options.cpp diff_commands.cpp doctor_commands.cpp environment_commands.cpp
          exec_commands.cpp
          foreground.cpp image_commands.cpp inspect_commands.cpp
          json.cpp network_commands.cpp network_options.cpp network_report.cpp
          output.cpp parser.cpp process_commands.cpp project.cpp providers.cpp
          sandbox_commands.cpp signals.cpp snapshot_commands.cpp storage_commands.cpp values.cpp
  USES sandfork_bench sandfork::sandfork)
target_link_libraries(sandfork_cli
  PRIVATE CLI11::CLI11 fmt::fmt-header-only nlohmann_json::nlohmann_json)

sandfork_program(sandfork FOLDER ${SANDFORK_PROGRAM_FOLDER} SOURCES main.cpp USES sandfork_cli)
target_compile_definitions(sandfork PRIVATE SANDFORK_VERSION="${PROJECT_VERSION}")
