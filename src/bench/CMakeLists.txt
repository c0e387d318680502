sandfork_library(bench SOURCES snapshot_restore.cpp statistics.cpp USES sandfork_sandbox)
