sandfork_library(environment
  SOURCES base_image.cpp cache.cpp collect.cpp downloads.cpp environment.cpp project.cpp
          sessions.cpp settings_file.cpp shell_script.cpp spelling.cpp template.cpp
          tree_digest.cpp host_trust.cpp project_identity.cpp session_slot.cpp
  USES sandfork_sandbox sandfork_hash)
# Its headers alone, since each shared library adds to the time that a program takes to start.
target_include_directories(sandfork_environment
  SYSTEM PRIVATE $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)
