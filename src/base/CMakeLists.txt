sandfork_library(base
  SOURCES address.cpp attributes.cpp backoff.cpp certificates.cpp channel.cpp content.cpp errors.cpp
          fd.cpp files.cpp ids.cpp json_shape.cpp
          lock.cpp own_peers.cpp process.cpp procfs.cpp quantities.cpp
          remove_tree.cpp replacement.cpp socket.cpp subordinate_ids.cpp text.cpp tree_receiver.cpp
          tree_sender.cpp user_name.cpp wait.cpp)

# Apart, so that the static programs need no static nettle.
sandfork_library(hash SOURCES base64.cpp sha256.cpp USES sandfork_base PkgConfig::nettle)
sandfork_library(json SOURCES json.cpp USES sandfork_base nlohmann_json::nlohmann_json)
sandfork_library(tar SOURCES tar_writer.cpp USES sandfork_base LibArchive::LibArchive)
