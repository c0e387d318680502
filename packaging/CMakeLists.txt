# Lists what `cmake --install`, the .deb and the wheel install. `installed-files` builds it.
add_custom_target(installed-files ALL)
set(CMAKE_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

# The names bin and libexec are fixed, because helper_folder() finds libexec from the path of bin.
if(SKBUILD)
  set(bin ${SKBUILD_SCRIPTS_DIR})
  set(prefix ${SKBUILD_DATA_DIR})
else()
  set(bin bin)
  set(prefix .)
endif()

install(TARGETS sandfork DESTINATION ${bin})
get_property(helpers GLOBAL PROPERTY SANDFORK_HELPERS)
install(TARGETS ${helpers} DESTINATION ${prefix}/libexec/sandfork)
add_dependencies(installed-files sandfork ${helpers})
# This installs the rest of the helpers' folder: data files, a script and the link sandfork-init.
list(JOIN helpers | programs)
install(DIRECTORY ${SANDFORK_HELPER_FOLDER} DESTINATION ${prefix}/libexec
  REGEX "/(${programs})$" EXCLUDE
  PATTERN build-default-image PERMISSIONS ${CMAKE_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS})

# generate(FILE PROGRAM ARGUMENT... [DEPENDS file...]): the file holds what the program prints.
function(generate file program)
  cmake_parse_arguments(arg "" "" DEPENDS ${ARGN})
  add_custom_command(OUTPUT ${file} COMMAND ${program} ${arg_UNPARSED_ARGUMENTS} > ${file}
    DEPENDS ${program} ${arg_DEPENDS} VERBATIM)
  target_sources(installed-files PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${file})
endfunction()

add_executable(sandfork_write_manual_page write_manual_page.cpp)
target_link_libraries(sandfork_write_manual_page PRIVATE sandfork_cli_heavy)
configure_file(sandfork.1.in frame.1 @ONLY)
generate(sandfork.1 sandfork_write_manual_page frame.1 DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/frame.1)
generate(sandfork.bash sandfork completion bash)
generate(sandfork.fish sandfork completion fish)
generate(_sandfork sandfork completion zsh)

set(built ${CMAKE_CURRENT_BINARY_DIR})
set(share ${prefix}/share)
install(FILES ${built}/sandfork.1 DESTINATION ${share}/man/man1)
install(FILES ${built}/sandfork.bash DESTINATION ${share}/bash-completion/completions)
install(FILES ${built}/sandfork.fish DESTINATION ${share}/fish/vendor_completions.d)
install(FILES ${built}/_sandfork DESTINATION ${share}/zsh/site-functions)
install(FILES ../README.md DESTINATION ${share}/doc/sandfork)
install(DIRECTORY ../docs DESTINATION ${share}/doc/sandfork)

if(SKBUILD)
  install(TARGETS sandfork_python DESTINATION sandfork)
  add_dependencies(installed-files sandfork_python)
else()
  install(FILES sandfork-serve.service DESTINATION lib/systemd/user)
  include(Library.cmake)
  include(debian/Package.cmake)
endif()
