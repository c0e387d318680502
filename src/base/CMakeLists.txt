# General-purpose code that knows nothing about sandboxes.
sandfork_library(base HOT FOLDERS . ipc net sys text)
set_source_files_properties(sys/user_name.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# Each of these needs a third-party library, which a program loads only if it links the target.
sandfork_library(archive HOT FOLDERS archive USES sandfork_base LibArchive::LibArchive)
sandfork_library(hash HOT FOLDERS hash USES sandfork_base PkgConfig::nettle)
sandfork_library(http FOLDERS http
  USES sandfork_base PRIVATE Boost::headers CURL::libcurl OpenSSL::SSL ZLIB::ZLIB)
sandfork_library(json HOT FOLDERS json USES sandfork_base nlohmann_json::nlohmann_json)
# Streams and locales would double the size of the keeper.
target_compile_definitions(sandfork_json PRIVATE JSON_NO_IO)
