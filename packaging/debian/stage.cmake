# CPack runs this on the staged tree, to add what belongs in the package alone: `cmake --install`
# must never overwrite a machine's settings.
set(root ${CPACK_TEMPORARY_DIRECTORY})
file(COPY ${root}/usr/share/lastro/lastro.conf DESTINATION ${root}/etc/lastro)
file(COPY ${CMAKE_CURRENT_LIST_DIR}/copyright DESTINATION ${root}/usr/share/doc/lastro
     FILE_PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
# Whatever the builder's umask.
execute_process(COMMAND chmod -R u=rwX,go=rX ${root} COMMAND_ERROR_IS_FATAL ANY)
