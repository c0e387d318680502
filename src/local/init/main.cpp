// The entry point of a separate `sandfork-init`, for builds that cannot link the keeper statically.
// In other builds, that name is a link to the keeper.
#include "local/init/init.hpp"

int main(int argc, char** argv) { return sandfork::init::run(argc, argv); }
