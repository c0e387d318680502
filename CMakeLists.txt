cmake_minimum_required(VERSION 3.25)
project(sandfork VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Threads REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED)
find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(LibArchive REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto SSL)
find_package(PkgConfig REQUIRED)
find_package(tomlplusplus REQUIRED)
pkg_check_modules(nettle REQUIRED IMPORTED_TARGET nettle)
pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET libseccomp)

include(cmake/Targets.cmake)

# From the bottom up: each may use only those before it.
add_subdirectory(src/base)
add_subdirectory(src/sandbox)
add_subdirectory(src/http)
add_subdirectory(src/init)
add_subdirectory(src/runtime)
add_subdirectory(src/store)
add_subdirectory(src/images)
add_subdirectory(src/network)
add_subdirectory(src/relay)
add_subdirectory(src/keeper)
add_subdirectory(src/providers/local)
add_subdirectory(src/environment)

# What a user's program links.
add_library(sandfork_library INTERFACE)
add_library(sandfork::sandfork ALIAS sandfork_library)
target_include_directories(sandfork_library INTERFACE include)
target_compile_features(sandfork_library INTERFACE cxx_std_20)
target_link_libraries(sandfork_library
  INTERFACE $<LINK_ONLY:sandfork_environment> $<LINK_ONLY:sandfork_local>)

add_subdirectory(src/bench)
add_subdirectory(src/cli)

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(examples)
  add_subdirectory(benchmarks)
  add_subdirectory(tests)
endif()
