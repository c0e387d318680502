sandfork_library(server
  SOURCES accounts.cpp builds.cpp capacity.cpp egress.cpp entries.cpp envd.cpp exchange.cpp fields.cpp
          filesystem_routes.cpp front.cpp keys.cpp layer_files.cpp leases.cpp narrowing.cpp paging.cpp
          port_proxy.cpp process_routes.cpp recipe.cpp records.cpp rejection.cpp router.cpp rpc.cpp
          sandbox_routes.cpp server.cpp startup.cpp statistics.cpp template_routes.cpp
          templates.cpp times.cpp transfer_routes.cpp usage_routes.cpp watch_routes.cpp
  USES sandfork_environment sandfork_hash sandfork_http sandfork_json)
target_link_libraries(sandfork_server PRIVATE sandfork_relay PkgConfig::nettle)
