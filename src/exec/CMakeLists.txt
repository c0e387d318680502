# Running commands and file calls in a sandbox, which the local and the remote back end share.

# This code runs inside the sandbox.
sandfork_library(workers HOT FOLDERS workers USES sandfork_base)
# This code runs in the keeper or in the guest.
sandfork_library(processes HOT FOLDERS processes USES sandfork_workers)
# This code runs in the user's program.
sandfork_library(exec_client HOT FOLDERS client USES sandfork_api sandfork_processes)
