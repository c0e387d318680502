sandfork_library(init
  SOURCES account.cpp child_events.cpp descendants.cpp file_worker.cpp launch_command.cpp
          move_tree.cpp prepare.cpp supervisor.cpp
  USES sandfork_base)
sandfork_program(sandfork-init STATIC FOLDER ${SANDFORK_HELPER_FOLDER}
  SOURCES main.cpp USES sandfork_init)
