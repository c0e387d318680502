sandfork_library(base
  SOURCES address.cpp attributes.cpp certificates.cpp channel.cpp content.cpp errors.cpp fd.cpp
          files.cpp ids.cpp lock.cpp process.cpp procfs.cpp remove_tree.cpp replacement.cpp
          socket.cpp text.cpp tree_receiver.cpp tree_sender.cpp wait.cpp)
