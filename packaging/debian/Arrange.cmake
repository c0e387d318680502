# CPack runs this on the installed files before it packs them. It applies Debian's conventions.
set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)

execute_process(COMMAND gzip -9n ${share}/man/man1/sandfork.1 COMMAND_ERROR_IS_FATAL ANY)
file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
file(COPY ${CMAKE_CURRENT_LIST_DIR}/copyright DESTINATION ${share}/doc/sandfork)
# AppArmor 3 would reject the profile in /etc/apparmor.d, so postinst decides whether it goes there.
file(COPY ${CPACK_SANDFORK_APPARMOR_PROFILE} DESTINATION ${share}/sandfork)
# The files must be readable whatever the builder's umask is.
execute_process(COMMAND chmod -R u=rwX,go=rX ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
