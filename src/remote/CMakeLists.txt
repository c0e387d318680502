# The back ends that run sandboxes elsewhere: Docker and the hosted services.

# guest/ runs inside the remote sandbox, and does there what the keeper and init do locally.
sandfork_library(guest FOLDERS guest USES sandfork_processes)
sandfork_program(sandfork-guest IN_SANDBOX FOLDER ${SANDFORK_HELPER_FOLDER}
  SOURCES guest/main.cpp USES sandfork_guest sandfork_processes sandfork_workers sandfork_base)
# The program is stripped, because it is uploaded to each new hosted sandbox.
target_link_options(sandfork-guest PRIVATE -s)

# The command line reads state/ to find a sandbox's provider, so it must not need libcurl.
sandfork_library(remote_state FOLDERS state USES sandfork_records)
sandfork_library(remote FOLDERS core
  USES sandfork_exec_client sandfork_guest sandfork_hash sandfork_http sandfork_remote_state)
sandfork_library(hosted
  FOLDERS hosted hosted/box hosted/daytona hosted/e2b hosted/railway hosted/upstash hosted/vercel
  USES sandfork_archive sandfork_remote)
# Hosted providers must not link the local back end, directly or through another library.
set(pending sandfork_hosted)
while(pending)
  list(POP_FRONT pending library)
  if(library MATCHES "^sandfork_(store|isolation|local)$")
    message(FATAL_ERROR "sandfork_hosted links ${library}; move what they share into src/api")
  endif()
  get_property(uses TARGET ${library} PROPERTY LINK_LIBRARIES)
  list(FILTER uses INCLUDE REGEX "^sandfork_")
  list(APPEND pending ${uses})
endwhile()
# Docker links the local provider because it copies the default image out of the local store.
sandfork_library(docker FOLDERS docker USES sandfork_archive sandfork_local sandfork_remote)

sandfork_library(providers FOLDERS provider_list
  USES sandfork_docker sandfork_hosted sandfork_local)
sandfork_program(sandfork-remote FOLDER ${SANDFORK_HELPER_FOLDER}
  SOURCES provider_list/main.cpp USES sandfork_providers)
add_dependencies(sandfork-remote sandfork-guest)
