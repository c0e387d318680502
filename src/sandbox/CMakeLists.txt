sandfork_library(sandbox
  SOURCES driver.cpp enums.cpp files.cpp process.cpp provider.cpp sandbox.cpp state.cpp
          validate.cpp
  USES sandfork_base Threads::Threads)
