cmake_minimum_required(VERSION 3.25)
project(sandfork VERSION 0.1.0 LANGUAGES CXX
  DESCRIPTION "Linux sandboxes that snapshot and fork in milliseconds")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

option(SANDFORK_PYTHON "Build the Python module; needs nanobind" OFF)
option(SANDFORK_UNITY "Compile each folder of sources as one file" ON)
option(SANDFORK_WERROR "Treat warnings as errors" ${PROJECT_IS_TOP_LEVEL})

find_package(Threads REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED)
find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(EXPAT REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(LibArchive REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto SSL)
find_package(PkgConfig REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(ZLIB REQUIRED)
find_path(PROTOZERO_HEADERS protozero/pbf_reader.hpp REQUIRED)
pkg_check_modules(nettle REQUIRED IMPORTED_TARGET nettle)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)
pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET libseccomp)

include(cmake/Targets.cmake)

# Each folder may use only those before it.
foreach(folder IN ITEMS base api diff exec local remote environments agents evals)
  add_subdirectory(src/${folder})
endforeach()

# What a user's program links.
add_library(sandfork_library INTERFACE)
add_library(sandfork::sandfork ALIAS sandfork_library)
target_include_directories(sandfork_library INTERFACE include)
target_compile_features(sandfork_library INTERFACE cxx_std_20)
target_link_libraries(sandfork_library
  INTERFACE $<LINK_ONLY:sandfork_evals> $<LINK_ONLY:sandfork_providers>)
add_dependencies(sandfork_library sandfork-remote)

add_subdirectory(src/apps)
if(SANDFORK_PYTHON)
  add_subdirectory(python)
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT SANDFORK_SANITIZE)
  add_subdirectory(packaging)
endif()
# SKBUILD is set when pip builds a wheel.
if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  add_subdirectory(examples)
  add_subdirectory(benchmarks)
  add_subdirectory(tests)
endif()
