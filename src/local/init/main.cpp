// Builds init as a program of its own, for builds in which the keeper cannot be static.
#include "local/init/init.hpp"

int main(int argc, char** argv) { return sandfork::init::run(argc, argv); }
