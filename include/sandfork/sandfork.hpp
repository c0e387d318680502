// Includes the whole API.
#pragma once

#include <sandfork/coding_agents.hpp>
#include <sandfork/environment.hpp>
#include <sandfork/error.hpp>
#include <sandfork/evals.hpp>
#include <sandfork/local.hpp>
#include <sandfork/providers.hpp>
#include <sandfork/remote_agents.hpp>
#include <sandfork/sandbox.hpp>
