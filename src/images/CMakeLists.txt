sandfork_library(images SOURCES default_image.cpp USES sandfork_store)

configure_file(build-default-image ${SANDFORK_HELPER_FOLDER}/build-default-image COPYONLY)
file(SHA256 ${CMAKE_CURRENT_SOURCE_DIR}/build-default-image recipe_hash)
string(SUBSTRING ${recipe_hash} 0 8 recipe_hash)
target_compile_definitions(sandfork_images PRIVATE SANDFORK_RECIPE_HASH="${recipe_hash}")

# Apart, so that only the helper links these two libraries.
sandfork_library(archives
  SOURCES attributes.cpp import.cpp pack.cpp sha256.cpp snapshot_archive.cpp tar_reader.cpp unpack.cpp
  USES sandfork_store LibArchive::LibArchive OpenSSL::Crypto)
sandfork_program(sandfork-image FOLDER ${SANDFORK_HELPER_FOLDER}
  SOURCES main.cpp recipe.cpp USES sandfork_archives sandfork_images)
