# The .deb, for the release of Debian or Ubuntu that it is built on.
add_executable(sandfork_write_apparmor_profile debian/write_apparmor_profile.cpp)
target_link_libraries(sandfork_write_apparmor_profile PRIVATE sandfork_local)
generate(apparmor-profile sandfork_write_apparmor_profile)

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The sandfork maintainers")
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/Arrange.cmake)
set(CPACK_SANDFORK_APPARMOR_PROFILE ${CMAKE_CURRENT_BINARY_DIR}/apparmor-profile)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "sandfork runs coding agents in sandboxes, and evaluates them. It needs no
daemon, no KVM and no root. This package has the command and the C++ library.")
# dpkg-shlibdeps finds the libraries. The first `sandfork run` also needs the packages below.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, debian-archive-keyring, mmdebstrap, uidmap")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "buildah, git, runc, skopeo")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA postinst postrm triggers)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
