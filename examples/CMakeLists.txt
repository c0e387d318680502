add_executable(example-branches branches.cpp)
target_link_libraries(example-branches PRIVATE sandfork::sandfork)
set_target_properties(example-branches PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${SANDFORK_PROGRAM_FOLDER})
