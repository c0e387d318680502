// What the tests of the manual need in C++.
//
// usage: sandfork-manual examples PAGE        runs the C++ blocks of that page
//        sandfork-manual read [EXPERIMENT]    reads sandfork.toml, and that experiment
//        sandfork-manual model                prints the URL of a model that always says "Done."
#include <unistd.h>

#include <iostream>

#include <sandfork/sandfork.hpp>

#include "agents/mock_model/mock_model.hpp"
#include "agents/mock_model/model_wire.hpp"

namespace {

using namespace std::chrono_literals;

void run_examples(const std::string& page) {
  // The names that examples use without declaring them.
  const std::string source = "print('Hello')\n";
  const std::string pattern = "b";
  const std::string text = "a\nb\n";
  const std::string key = "a-key-for-nothing";
  const sandfork::Provider provider = sandfork::local();
  const auto environment = sandfork::environment({.provider = provider});
  const auto show = [](const sandfork::Event& event) { std::cout << event.text << '\n'; };

#include "examples.inc"

  throw std::invalid_argument("no examples of " + page + " were compiled");
}

void read_files(const std::vector<std::string>& experiments) {
  const auto provider_named = [](const std::string&) { return sandfork::local(); };
  const auto project = sandfork::read_project(".", provider_named);
  for (const auto& name : experiments) sandfork::read_experiment(name, project, provider_named);
}

void serve_model() {
  const sandfork::agents::MockModel model([](const auto& path, const auto& request) {
    return sandfork::agents::model_response(path, request, {.text = "Done."});
  });
  std::cout << model.url() << '\n' << std::flush;
  ::pause();
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.at(0) == "examples") {
    run_examples(arguments.at(1));
  } else if (arguments[0] == "read") {
    read_files({arguments.begin() + 1, arguments.end()});
  } else {
    serve_model();
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
