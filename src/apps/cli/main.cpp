// The `main` of `sandfork`, the light program.
#include "apps/cli/program.hpp"

int main(int argc, char** argv) { sandfork::cli::run_program({argv + 1, argv + argc}); }
