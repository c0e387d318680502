sandfork_library(network
  SOURCES doors.cpp host_side.cpp layout.cpp namespace.cpp netlink.cpp port_listener.cpp trap.cpp
  USES sandfork_sandbox)
