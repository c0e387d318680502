sandfork_library(diff
  SOURCES binary_hunk.cpp delta.cpp git_index.cpp hunks.cpp ignore_file.cpp ignore_rules.cpp
          patch.cpp paths.cpp subsequence.cpp workspace.cpp
  USES sandfork_sandbox)
target_include_directories(sandfork_diff SYSTEM PRIVATE ${nettle_INCLUDE_DIRS})
# By name, so that the static store helper gets the static libraries.
target_link_libraries(sandfork_diff PRIVATE ${nettle_LDFLAGS} z)
