add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
add_link_options(-fsanitize=address,undefined)

# Helpers get none of the caller's variables and have no stderr, so their options are built in, and
# reports go to files.
set(reports ${PROJECT_BINARY_DIR}/reports)
file(MAKE_DIRECTORY ${reports})
execute_process(COMMAND chmod 1777 ${reports})  # A relay runs under an id of its own.
file(CONFIGURE OUTPUT sanitizer_options.cpp CONTENT [[
extern "C" const char* __asan_default_options() { return "log_path=${reports}/report"; }
extern "C" const char* __ubsan_default_options() { return __asan_default_options(); }
]])
add_library(sandfork_sanitizer_options OBJECT ${PROJECT_BINARY_DIR}/sanitizer_options.cpp)
set(SANDFORK_SANITIZER_OPTIONS sandfork_sanitizer_options)

# The sanitizers' runtimes cannot be linked statically. So this builds the sources of the libraries
# into the program again, with the checks of UBSan that need none.
function(sandfork_trap_undefined_behaviour program)
  foreach(library IN LISTS ARGN)
    get_target_property(sources ${library} SOURCES)
    target_sources(${program} PRIVATE ${sources})
    target_include_directories(${program} PRIVATE $<TARGET_PROPERTY:${library},INCLUDE_DIRECTORIES>)
  endforeach()
  sandfork_unity(${program})
  target_compile_options(${program} PRIVATE
    -fno-sanitize=address,fuzzer-no-link,vptr -fsanitize-trap=undefined)
  target_link_options(${program} PRIVATE -fno-sanitize=all)
endfunction()
