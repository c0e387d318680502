// Reads the JUnit file that a check's test runner wrote.
#include <expat.h>

#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>

#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "evals/checks/check.hpp"

namespace sandfork::evals {
namespace {

/// The values are ordered from best to worst.
enum class TestOutcome : std::uint8_t { passed, skipped, failed, errored };

struct TestCase {
  /// The `classname` attribute, and the enclosing suites' names, which are all that some runners
  /// give.
  std::string class_name;
  std::string suites;
  std::string name;
  TestOutcome outcome = TestOutcome::passed;
  /// Node's runner reports a failure for a test that is marked "todo", but does not count it.
  bool is_todo = false;
};

struct JunitResults {
  std::deque<TestCase> tests;
  /// A suite has an error outside its tests, or counts failures that none of its tests shows.
  bool has_failed_suite = false;
};

/// Reads the file without a tree and without recursion, since the agent's code may have written it.
class JunitReader {
 public:
  /// Returns what is wrong with the XML, or nothing.
  std::string read(std::string xml) {
    // Some runners copy a test's output, with its colours, though XML allows no such characters.
    if (!xml.starts_with("\xff\xfe") && !xml.starts_with("\xfe\xff"))
      std::ranges::replace_if(
          xml, [](unsigned char byte) { return byte < ' ' && byte != '\n'; }, ' ');
    if (!parser_) fail(ErrorCode::exhausted, "there is no memory to read a JUnit file");
    XML_SetUserData(parser_.get(), this);
    XML_SetElementHandler(
        parser_.get(),
        [](void* self, const char* tag, const char** attributes) {
          static_cast<JunitReader*>(self)->open(tag, attributes);
        },
        [](void* self, const char* /*tag*/) { static_cast<JunitReader*>(self)->close(); });
    XML_SetStartDoctypeDeclHandler(parser_.get(), [](void* self, const char*, const char*,
                                                     const char*, int has_declarations) {
      if (has_declarations != 0)
        static_cast<JunitReader*>(self)->refuse("declares entities or types, which are not read");
    });
    if (xml.size() > INT32_MAX) return "is larger than 2 GiB";
    if (XML_Parse(parser_.get(), xml.data(), static_cast<int>(xml.size()), XML_TRUE) ==
            XML_STATUS_OK ||
        !problem_.empty())
      return problem_;
    return "is not XML: " + std::string(XML_ErrorString(XML_GetErrorCode(parser_.get()))) +
           " on line " + std::to_string(XML_GetCurrentLineNumber(parser_.get()));
  }

  JunitResults results;

 private:
  struct Element {
    /// The length of `suites_` before this element was opened.
    std::size_t outer_suites = 0;
    /// Null unless the element is a test.
    TestCase* test = nullptr;
    /// For a suite that reports failures, the number of failures that were seen before it.
    std::optional<std::size_t> failures_before{};
  };

  static std::string_view attribute(const char** attributes, std::string_view name) {
    // NOLINTBEGIN(cppcoreguidelines-pro-bounds-pointer-arithmetic): Expat gives a C array.
    for (; *attributes != nullptr; attributes += 2) {
      if (name == attributes[0]) return attributes[1];
    }
    // NOLINTEND(cppcoreguidelines-pro-bounds-pointer-arithmetic)
    return "";
  }

  void refuse(std::string problem) {
    problem_ = std::move(problem);
    XML_StopParser(parser_.get(), XML_FALSE);
  }

  void open(std::string_view tag, const char** attributes) {
    constexpr std::size_t kDeepest = 256;
    const bool is_suite = tag == "testsuite" || tag == "testsuites";
    TestCase* parent = open_.empty() ? nullptr : open_.back().test;
    open_.push_back({suites_.size()});
    if (open_.size() == 1 && !is_suite)
      refuse("starts with the element " + quote(tag) +
             ", and not with 'testsuites' or 'testsuite'");
    else if (open_.size() > kDeepest)
      refuse("is nested too deeply");
    else if (is_suite)
      open_suite(attributes);
    else if (tag == "testcase")
      open_test(attributes);
    else if (tag == "failure" || tag == "error" || tag == "skipped")
      add_outcome(tag, attributes, parent);
  }

  void open_suite(const char** attributes) {
    // Each test gets a copy of the suites' names, so this limit bounds the memory.
    constexpr std::size_t kLongestSuites = 512;
    const std::string_view name = attribute(attributes, "name");
    if (!name.empty() && suites_.size() + name.size() < kLongestSuites)
      suites_.append(suites_.empty() ? "" : ".").append(name);
    for (const char* count : {"failures", "errors"}) {
      if (parse_number<std::uint64_t>(attribute(attributes, count)).value_or(0) > 0)
        open_.back().failures_before = failures_;
    }
  }

  void open_test(const char** attributes) {
    TestCase& test =
        results.tests.emplace_back(TestCase{std::string(attribute(attributes, "classname")),
                                            suites_, std::string(attribute(attributes, "name"))});
    open_.back().test = &test;
    // GoogleTest and CTest give the outcome in an attribute.
    const std::string_view status = attribute(attributes, "status");
    if (status == "notrun" || status == "disabled" || status == "skipped")
      test.outcome = TestOutcome::skipped;
    if (status == "fail" || status == "failed") test.outcome = TestOutcome::failed;
  }

  void add_outcome(std::string_view tag, const char** attributes, TestCase* parent) {
    TestOutcome outcome = TestOutcome::skipped;
    if (tag != "skipped") {
      outcome = tag == "error" ? TestOutcome::errored : TestOutcome::failed;
      ++failures_;
      results.has_failed_suite = results.has_failed_suite || parent == nullptr;
    }
    if (parent == nullptr) return;
    TestCase& test = *parent;
    test.is_todo = test.is_todo || (tag == "skipped" && attribute(attributes, "type") == "todo");
    test.outcome = test.is_todo ? TestOutcome::skipped : std::max(test.outcome, outcome);
  }

  void close() {
    if (open_.back().failures_before == failures_) results.has_failed_suite = true;
    suites_.resize(open_.back().outer_suites);
    open_.pop_back();
  }

  std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser_{XML_ParserCreate(nullptr),
                                                                       XML_ParserFree};
  std::vector<Element> open_;
  std::string suites_;
  std::size_t failures_ = 0;
  std::string problem_;
};

std::string full_name(const TestCase& test) {
  return test.class_name.empty() ? test.name : test.class_name + "." + test.name;
}

std::string describe(const TestCase& test) {
  const std::string subject = "the test " + quote(full_name(test));
  if (test.outcome == TestOutcome::skipped) return subject + " was skipped";
  return subject + (test.outcome == TestOutcome::failed ? " failed" : " ended with an error");
}

/// Returns every name for the test: its own, with or without its parameters, after any number of
/// the last parts of its class or of its suites.
std::vector<std::string> names_of(const TestCase& test) {
  constexpr std::size_t kMostParts = 16;
  std::vector<std::string> names{test.name};
  for (const std::string& outer : {test.class_name, test.suites}) {
    if (outer.empty()) continue;
    names.push_back(outer + "." + test.name);
    std::size_t dot = outer.size();
    for (std::size_t parts = 0; parts < kMostParts && dot > 0; ++parts) {
      dot = outer.rfind('.', dot - 1);
      if (dot == std::string::npos) break;
      names.push_back(outer.substr(dot + 1) + "." + test.name);
    }
  }
  if (const std::size_t bracket = test.name.find('[');
      bracket != std::string::npos && test.name.ends_with(']')) {
    const std::size_t parameters = test.name.size() - bracket;
    for (std::size_t i = 0, count = names.size(); i < count; ++i)
      names.push_back(names[i].substr(0, names[i].size() - parameters));
  }
  return names;
}

/// Only `*` is special, because the names of tests hold brackets and question marks.
bool matches(std::string_view pattern, std::string_view text) {
  const std::vector<std::string_view> pieces = split(pattern, '*');
  if (!text.starts_with(pieces.front())) return false;
  text.remove_prefix(pieces.front().size());
  for (const std::string_view piece : std::span(pieces).subspan(1, pieces.size() - 2)) {
    const std::size_t at = text.find(piece);
    if (at == std::string_view::npos) return false;
    text.remove_prefix(at + piece.size());
  }
  return text.ends_with(pieces.back());
}

/// Finds tests by the names that people give them.
class TestIndex {
 public:
  explicit TestIndex(const std::deque<TestCase>& tests) {
    for (const TestCase& test : tests) {
      for (std::string& name : names_of(test)) keep_worse(worst_[std::move(name)], &test);
    }
  }

  /// Returns the test of that name that has the worst outcome, or null if there is none.
  const TestCase* find(const std::string& name) const {
    if (const TestCase* test = find_dotted(name)) return test;
    const std::size_t bracket = std::min(name.find('['), name.size());
    const std::size_t colons = std::min(name.find("::"), bracket);
    const std::string inner =
        replace_all(name.substr(colons, bracket - colons), "::", ".") + name.substr(bracket);
    const std::string file = name.substr(0, colons);
    if (!file.ends_with(".py")) return find_dotted(file + inner);
    return find_in_file(file.substr(0, file.size() - 3), inner);
  }

 private:
  static void keep_worse(const TestCase*& worst, const TestCase* test) {
    if (worst == nullptr || test->outcome > worst->outcome ||
        (test->outcome == worst->outcome && test->name < worst->name))
      worst = test;
  }

  const TestCase* find_dotted(const std::string& name) const {
    if (name.find('*') == std::string::npos) {
      const auto found = worst_.find(name);
      return found == worst_.end() ? nullptr : found->second;
    }
    const TestCase* worst = nullptr;
    for (const auto& [known, test] : worst_) {
      if (matches(name, known)) keep_worse(worst, test);
    }
    return worst;
  }

  /// Looks up a pytest node id, which may also name a whole class or file. pytest names a file from
  /// its root folder, so the first folders of the path may be missing from the JUnit file.
  const TestCase* find_in_file(const std::string& path, const std::string& inner) const {
    for (std::string_view rest = path;; rest.remove_prefix(rest.find('/') + 1)) {
      const std::string dotted = replace_all(std::string(rest), "/", ".") + inner;
      for (const std::string& name : {dotted, dotted + ".*"}) {
        const TestCase* test = find_dotted(name);
        if (test != nullptr && (rest.size() == path.size() || is_in_top_folder(*test, rest)))
          return test;
      }
      if (rest.find('/') == std::string_view::npos) return nullptr;
    }
  }

  /// Keeps `a/test_x.py` from being taken for `b/test_x.py`.
  static bool is_in_top_folder(const TestCase& test, std::string_view path) {
    return matches(replace_all(std::string(path), "/", ".") + ".*", full_name(test));
  }

  std::unordered_map<std::string, const TestCase*> worst_;
};

std::string and_others(std::size_t count) {
  if (count <= 1) return "";
  return ", and " + std::to_string(count - 1) + " more did not pass";
}

std::string problem_in_all(const JunitResults& results) {
  const auto is_bad = [](const TestCase& test) { return test.outcome > TestOutcome::skipped; };
  if (const auto bad = std::ranges::find_if(results.tests, is_bad); bad != results.tests.end())
    return describe(*bad) +
           and_others(static_cast<std::size_t>(std::ranges::count_if(results.tests, is_bad)));
  if (results.has_failed_suite) return "a test suite failed outside its tests";
  if (results.tests.empty()) return "no test ran";
  if (std::ranges::count(results.tests, TestOutcome::passed, &TestCase::outcome) == 0)
    return "every test was skipped";
  return "";
}

std::string problem_in_named(const JunitResults& results, const std::vector<std::string>& names) {
  if (results.tests.empty()) return "no test ran";
  const TestIndex index(results.tests);
  for (const std::string& name : names) {
    const TestCase* test = index.find(name);
    if (test == nullptr)
      return "no test matches " + quote(name) + "; the first that ran is " +
             quote(full_name(results.tests.front()));
    if (test->outcome != TestOutcome::passed) return describe(*test);
  }
  return "";
}

}  // namespace

std::string problem_in_junit(const std::string& xml, const std::vector<std::string>& must_pass) {
  if (trimmed(xml).empty()) return "the JUnit file is empty";
  JunitReader reader;
  if (const std::string problem = reader.read(xml); !problem.empty())
    return "the JUnit file " + problem;
  const std::string problem = must_pass.empty() ? problem_in_all(reader.results)
                                                : problem_in_named(reader.results, must_pass);
  return problem.empty() ? "" : "the JUnit file shows that " + problem;
}

}  // namespace sandfork::evals
