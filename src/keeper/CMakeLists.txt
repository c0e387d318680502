sandfork_library(keeper
  SOURCES activity.cpp disk.cpp inside.cpp instance.cpp instance_network.cpp janitor.cpp
          lifetime.cpp limiter.cpp server.cpp status.cpp uplink.cpp
  USES sandfork_jobs sandfork_store sandfork_network)
sandfork_program(sandfork-keeper STATIC FOLDER ${SANDFORK_HELPER_FOLDER}
  SOURCES main.cpp USES sandfork_keeper)
