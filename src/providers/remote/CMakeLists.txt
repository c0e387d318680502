sandfork_library(remote
  SOURCES api.cpp declaration.cpp fleet.cpp guest_line.cpp hosted_service.cpp remote_network.cpp
          remote_provider.cpp remote_sandbox.cpp retry.cpp service.cpp warden.cpp
  USES sandfork_common sandfork_guest sandfork_hash sandfork_http sandfork_network)
