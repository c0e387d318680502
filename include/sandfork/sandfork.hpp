// The whole API.
#pragma once

#include <sandfork/environment.hpp>
#include <sandfork/error.hpp>
#include <sandfork/local.hpp>
#include <sandfork/sandbox.hpp>
