sandfork_library(store
  SOURCES catalog.cpp helper.cpp item.cpp layers.cpp records.cpp store.cpp tidy.cpp
  USES sandfork_runtime sandfork_sandbox)
target_link_libraries(sandfork_store PRIVATE nlohmann_json::nlohmann_json)
# Streams and locales would double the size of the keeper.
target_compile_definitions(sandfork_store PRIVATE JSON_NO_IO)
