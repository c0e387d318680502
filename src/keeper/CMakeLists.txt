sandfork_library(keeper
  SOURCES activity.cpp disk.cpp follower.cpp inside.cpp instance.cpp janitor.cpp job.cpp
          lifetime.cpp limiter.cpp output_log.cpp poll_set.cpp process_streams.cpp server.cpp
          status.cpp uplink.cpp
  USES sandfork_store sandfork_network)
sandfork_program(sandfork-keeper STATIC FOLDER ${SANDFORK_HELPER_FOLDER}
  SOURCES main.cpp USES sandfork_keeper)
