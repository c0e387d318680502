// A model's answers, kept to be played back. The file has a line of JSON for each turn.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <sandfork/sandbox.hpp>

#include "agents/mock_model/mock_model.hpp"

namespace sandfork::agents {

/// Of a turn, among all that a file may hold.
struct Position {
  std::string conversation{};
  /// A digest of its prompt and all before it.
  std::string prompts{};
};

struct Recording {
  static Recording read(const std::filesystem::path& file);

  /// Plays the latest turn that had the same prompts, of the same conversation if it can.
  Answerer answerer(const std::string& prompt, Position& position) const;

  std::string name{};
  std::vector<Json> turns{};
};

/// Adds one turn to a file. It keeps no request and no header, and the broker has hidden the key.
class Recorder {
 public:
  static void require_writable(const std::filesystem::path& file);

  Recorder(const Sandbox& sandbox, std::string base_url, std::filesystem::path file,
           const std::string& prompt, const Position& position);

  void finish();

 private:
  void note(const BrokeredRequest& request);

  std::string base_url_;
  std::filesystem::path file_;
  Json turn_;
  /// By when they were asked for.
  std::multimap<Time, Json> answers_;
  Observation observation_;
};

}  // namespace sandfork::agents
