// Which of the user's keys goes to which URL.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <sandfork/agent.hpp>

namespace sandfork::agents {

/// One way to sign in to a model's API.
struct Login {
  /// The host's variable that holds the key.
  std::string variable{};
  /// The host's variable, if any, with which a user names another URL for this key.
  std::string base_url_variable{};
  /// Empty if the key may be any vendor's.
  std::string vendor_url{};
  /// Reads the key from the agent's own files when the variable is unset. It may return none.
  std::function<std::string()> read_saved{};
  /// The variables that the agent gets for the key. Default: `variable` alone.
  std::function<Env(const std::string& key)> to_variables{};

  /// Empty if the user has none.
  std::string key() const;
};

/// Reads the host's variables, and takes the first of `logins` that the user has and that belongs
/// to the URL. Without `logins` there is one, made of the variables of `api`. A vendor's key
/// belongs only to that vendor's URL and to the one in its own `base_url_variable`, whereas
/// `api.key` goes wherever `api` says. `user` is for messages.
Route route_to(const std::string& user, const ModelApi& api, std::vector<Login> logins = {});

}  // namespace sandfork::agents
