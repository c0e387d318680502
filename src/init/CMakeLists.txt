sandfork_library(init
  SOURCES account.cpp child_events.cpp descendants.cpp file_worker.cpp freezer.cpp
          launch_command.cpp prepare.cpp privileges.cpp rebuild.cpp rename_assist.cpp supervisor.cpp
          tracees.cpp
  USES sandfork_base)
sandfork_program(sandfork-init IN_SANDBOX FOLDER ${SANDFORK_HELPER_FOLDER}
  SOURCES main.cpp USES sandfork_init sandfork_base)
