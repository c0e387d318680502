sandfork_library(relay
  SOURCES broker.cpp connection_group.cpp dns.cpp dns_message.cpp exposer.cpp forwarder.cpp gate.cpp
          key_headers.cpp loan.cpp mask.cpp names.cpp observers.cpp policy.cpp proxies.cpp pump.cpp
          relay.cpp site_watcher.cpp tcp.cpp udp.cpp workers.cpp zone.cpp
  USES sandfork_network sandfork_http sandfork_hash)
target_link_libraries(sandfork_relay PRIVATE OpenSSL::Crypto)
sandfork_program(sandfork-relay FOLDER ${SANDFORK_HELPER_FOLDER}
  SOURCES main.cpp USES sandfork_relay)
