sandfork_library(store
  SOURCES abandoned.cpp capture.cpp catalog.cpp chains.cpp check.cpp collect.cpp copier.cpp
          durability.cpp expiry.cpp
          helper.cpp item.cpp layers.cpp merge.cpp record_variables.cpp records.cpp remains.cpp
          reserve.cpp shipments.cpp sizes.cpp stack.cpp store.cpp tidy.cpp view.cpp
  USES sandfork_runtime sandfork_sandbox)
target_link_libraries(sandfork_store PRIVATE nlohmann_json::nlohmann_json)
# Streams and locales would double the size of the keeper.
target_compile_definitions(sandfork_store PRIVATE JSON_NO_IO)

sandfork_program(sandfork-store STATIC FOLDER ${SANDFORK_HELPER_FOLDER}
  SOURCES diff.cpp graft.cpp main.cpp USES sandfork_diff sandfork_store)
