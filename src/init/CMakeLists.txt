sandfork_library(init
  SOURCES account.cpp child_events.cpp descendants.cpp file_watch.cpp file_worker.cpp freezer.cpp
          init.cpp launch_command.cpp prepare.cpp privileges.cpp rebuild.cpp rename_assist.cpp
          standstill.cpp supervisor.cpp tracees.cpp workers.cpp
  USES sandfork_base)

if(SANDFORK_SANITIZE)
  sandfork_program(sandfork-init IN_SANDBOX FOLDER ${SANDFORK_HELPER_FOLDER}
    SOURCES main.cpp USES sandfork_init sandfork_base)
else()
  # Init is the keeper under another name, so that the two share one copy of libc in memory.
  add_library(sandfork-init OBJECT main.cpp)
  target_link_libraries(sandfork-init PRIVATE sandfork_init)
  file(MAKE_DIRECTORY ${SANDFORK_HELPER_FOLDER})
  file(CREATE_LINK sandfork-keeper ${SANDFORK_HELPER_FOLDER}/sandfork-init SYMBOLIC)
endif()
