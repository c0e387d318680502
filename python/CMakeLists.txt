find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED HINTS ${Python_SITELIB})

nanobind_add_module(sandfork_python PROTECT_STACK NB_SUPPRESS_WARNINGS
  native/call.cpp native/convert.cpp native/handle.cpp native/module.cpp)
target_compile_options(nanobind-static-ps PRIVATE -w)
# With nanobind's -Os, GCC 12 takes each new std::stop_source for one that is read too early.
target_compile_options(sandfork_python PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
target_link_libraries(sandfork_python PRIVATE sandfork_evals sandfork::sandfork)
# The tests of the package check that its generated parts are up to date.
if(NOT SKBUILD)
  add_dependencies(sandfork_python sandfork-api-schema)
endif()
# The module uses the headers of the Ray library, but not those of the local provider below it.
target_link_libraries(sandfork_python PRIVATE $<LINK_ONLY:sandfork_ray>)
target_include_directories(sandfork_python PRIVATE ${PROJECT_BINARY_DIR}/headers/ray)
sandfork_unity(sandfork_python)
target_compile_definitions(sandfork_python PRIVATE SANDFORK_VERSION="${PROJECT_VERSION}")
# The module then works whichever libstdc++ Python has loaded, and exports only its entry point.
target_link_options(sandfork_python PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)

# Links to the sources make this build folder usable as PYTHONPATH.
set(package ${CMAKE_CURRENT_BINARY_DIR}/sandfork)
set_target_properties(sandfork_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS sandfork/*.py)
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()
