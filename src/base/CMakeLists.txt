sandfork_library(base
  SOURCES attributes.cpp channel.cpp errors.cpp fd.cpp files.cpp ids.cpp lock.cpp process.cpp
          remove_tree.cpp replacement.cpp text.cpp tree_receiver.cpp tree_sender.cpp wait.cpp)
