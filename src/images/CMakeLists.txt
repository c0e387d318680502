sandfork_library(images SOURCES default_image.cpp USES sandfork_store)

configure_file(build-default-image ${SANDFORK_HELPER_FOLDER}/build-default-image COPYONLY)
file(SHA256 ${CMAKE_CURRENT_SOURCE_DIR}/build-default-image recipe_hash)
string(SUBSTRING ${recipe_hash} 0 8 recipe_hash)
target_compile_definitions(sandfork_images PRIVATE SANDFORK_RECIPE_HASH="${recipe_hash}")

sandfork_program(sandfork-image FOLDER ${SANDFORK_HELPER_FOLDER}
  SOURCES attributes.cpp import.cpp main.cpp pack.cpp recipe.cpp sha256.cpp snapshot_archive.cpp
          tar_reader.cpp unpack.cpp
  USES sandfork_images LibArchive::LibArchive OpenSSL::Crypto)
