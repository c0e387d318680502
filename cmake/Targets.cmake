set(SANDFORK_PROGRAM_FOLDER ${PROJECT_BINARY_DIR}/bin)
set(SANDFORK_HELPER_FOLDER ${PROJECT_BINARY_DIR}/libexec/sandfork)

add_compile_options(
  -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion -Wold-style-cast -Wformat=2
  $<$<BOOL:${SANDFORK_WERROR}>:-Werror>
  # GCC 12 sees overlaps and overruns in std::string that are not there (as in its bug 105329).
  "$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-array-bounds;-Wno-stringop-overflow>"
  # GCC takes each source of a unity build for a header, whose types must have external linkage.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>
  -pthread -fstack-protector-strong -ffunction-sections -fdata-sections)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(LINKER:--gc-sections,--as-needed,-z,relro,-z,now)

option(SANDFORK_SANITIZE "Build with AddressSanitizer, UBSan and libFuzzer; needs Clang" OFF)
if(SANDFORK_SANITIZE)
  include(${CMAKE_CURRENT_LIST_DIR}/Sanitizers.cmake)
endif()

if(NOT SANDFORK_SANITIZE)
  set(SANDFORK_LIGHT_OPTIMISATION $<$<CONFIG:Release,RelWithDebInfo>:-Og>)
endif()

# Reading the standard headers takes a third of the time to compile a file, so it is done once.
set(SANDFORK_STANDARD_HEADERS
  <algorithm> <array> <atomic> <chrono> <filesystem> <functional> <map> <memory> <mutex> <optional>
  <set> <span> <stop_token> <string> <thread> <variant> <vector>)
# Timestamps in the precompiled header would keep ccache from finding what was built with it.
add_compile_options("$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
file(CONFIGURE OUTPUT standard_headers.cpp CONTENT "")
add_library(sandfork_standard_headers OBJECT ${PROJECT_BINARY_DIR}/standard_headers.cpp)
target_precompile_headers(sandfork_standard_headers PRIVATE ${SANDFORK_STANDARD_HEADERS})

# sandfork_unity(TARGET)
#
# Compiles the target's sources as one file for each folder, which saves reading the same headers
# again for each source. Names that are local to a file must therefore be unique in its folder,
# which scripts/check-local-names checks.
function(sandfork_unity target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${SANDFORK_UNITY} UNITY_BUILD_MODE GROUP)
endfunction()

# sandfork_library(NAME [HOT] FOLDERS folder... [USES target...] [PRIVATE target...])
#
# Makes the target sandfork_NAME of the sources in those folders, except any main.cpp. Its headers
# are reached through links that only its users have on their include path, so including a header of
# a library that is not linked fails to compile.
#
# HOT is for code that works on each byte or file, and it gets the build type's full optimisation.
# The rest mostly waits for the kernel or for other programs, so it is compiled for a short build.
function(sandfork_library name)
  cmake_parse_arguments(arg "HOT" "" "FOLDERS;USES;PRIVATE" ${ARGN})
  list(TRANSFORM arg_FOLDERS APPEND /*.?pp OUTPUT_VARIABLE patterns)
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src ${patterns})
  set(links ${PROJECT_BINARY_DIR}/headers/${name})
  file(REMOVE_RECURSE ${links})
  set(sources)
  foreach(file IN LISTS files)
    cmake_path(NORMAL_PATH file)
    if(file MATCHES "[.]hpp$")
      cmake_path(GET file PARENT_PATH folder)
      file(MAKE_DIRECTORY ${links}/${folder})
      file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/${file} ${links}/${file} SYMBOLIC)
    elseif(NOT file MATCHES "/main[.]cpp$")
      list(APPEND sources ${PROJECT_SOURCE_DIR}/src/${file})
    endif()
  endforeach()

  set(target sandfork_${name})
  add_library(${target} STATIC ${sources})
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/include ${links})
  target_link_libraries(${target} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE})
  if(NOT arg_HOT)
    target_compile_options(${target} PRIVATE ${SANDFORK_LIGHT_OPTIMISATION})
  endif()
  target_precompile_headers(${target} REUSE_FROM sandfork_standard_headers)
  sandfork_unity(${target})
  set_property(GLOBAL APPEND PROPERTY SANDFORK_LAYERS ${target})
endfunction()

# sandfork_helper_files(FOLDER [INTO subfolder] file...)
#
# Copies files of that source folder to the helper programs' folder, where they are read at run time.
function(sandfork_helper_files folder)
  cmake_parse_arguments(arg "" "INTO" "" ${ARGN})
  foreach(file IN LISTS arg_UNPARSED_ARGUMENTS)
    configure_file(${folder}/${file} ${SANDFORK_HELPER_FOLDER}/${arg_INTO}/${file} COPYONLY)
  endforeach()
endfunction()

# sandfork_program(NAME FOLDER path SOURCES file... USES target... [STATIC|IN_SANDBOX])
#
# Loading libstdc++ takes a millisecond, so every program has it built in. STATIC saves loading the
# rest. IN_SANDBOX is for a program that cannot work otherwise.
function(sandfork_program name)
  cmake_parse_arguments(arg "STATIC;IN_SANDBOX" "FOLDER" "SOURCES;USES" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${arg_FOLDER})
  if(arg_FOLDER STREQUAL SANDFORK_HELPER_FOLDER AND NOT SANDFORK_SANITIZE)
    target_precompile_headers(${name} REUSE_FROM sandfork_standard_headers)
    target_compile_options(${name} PRIVATE -fPIC ${SANDFORK_LIGHT_OPTIMISATION})
  endif()
  if(arg_FOLDER STREQUAL SANDFORK_HELPER_FOLDER)
    set_property(GLOBAL APPEND PROPERTY SANDFORK_HELPERS ${name})
  endif()
  if(SANDFORK_SANITIZE AND arg_IN_SANDBOX)
    sandfork_trap_undefined_behaviour(${name} ${arg_USES})
  else()
    target_link_libraries(${name} PRIVATE ${arg_USES} ${SANDFORK_SANITIZER_OPTIONS})
  endif()
  if(arg_IN_SANDBOX OR (arg_STATIC AND NOT SANDFORK_SANITIZE))
    target_link_options(${name} PRIVATE -static-pie)
  else()
    target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc)
  endif()
  # Init runs under a sandbox's ids, so it must be executable by all whatever the umask is.
  add_custom_command(TARGET ${name} POST_BUILD COMMAND chmod 755 $<TARGET_FILE:${name}>)
endfunction()
