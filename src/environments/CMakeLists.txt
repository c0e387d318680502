# Templates, sessions and sandfork.toml, on top of the provider-neutral API.
sandfork_library(environments FOLDERS . USES sandfork_api sandfork_hash)
# toml++ is used as headers only, since each shared library slows the start of a program.
target_include_directories(sandfork_environments
  SYSTEM PRIVATE $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)
