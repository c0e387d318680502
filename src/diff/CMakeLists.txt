# Patches in git's format, ignore rules and git's index.
sandfork_library(diff HOT FOLDERS . USES sandfork_api)
target_include_directories(sandfork_diff SYSTEM PRIVATE ${nettle_INCLUDE_DIRS})
# The libraries are named without a path, so that the static store helper gets their static forms.
target_link_libraries(sandfork_diff PRIVATE ${nettle_LDFLAGS} z)
