sandfork_library(keeper
  SOURCES activity.cpp follower.cpp instance.cpp janitor.cpp job.cpp output_log.cpp poll_set.cpp
          process_streams.cpp server.cpp status.cpp
  USES sandfork_store)
sandfork_program(sandfork-keeper STATIC FOLDER ${SANDFORK_HELPER_FOLDER}
  SOURCES main.cpp USES sandfork_keeper)
