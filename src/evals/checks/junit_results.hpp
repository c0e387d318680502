// Reads the JUnit file that a check's test runner wrote.
#pragma once

#include <string>
#include <vector>

namespace sandfork::evals {

/// Returns nothing if the file shows a pass, and otherwise a sentence that says what is wrong.
/// Without names, at least one test must have passed, and none may have failed or errored. With
/// names, each must match at least one test, and every test that it matches must have passed.
std::string objection_to_junit(const std::string& xml, const std::vector<std::string>& must_pass);

}  // namespace sandfork::evals
