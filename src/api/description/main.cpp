// The program that prints the API's description as a JSON Schema, for scripts/generate-api.
// `$defs` has the records and enums as clients see them, and `x-calls` has the calls.
#include <algorithm>
#include <cstdio>
#include <map>

#include "api/description/agent_calls.hpp"
#include "base/json/json.hpp"

namespace sandfork::description {
namespace {

/// The types that clients write in a shorter form than the C++ API has.
constexpr std::string_view kShortForms = R"json({
  "Command": {"description": "A text for `/bin/sh -c`, or a program with its arguments.",
              "type": ["string", "array"], "items": {"type": "string"}},
  "Hook": {"description": "A shell command, or a function that gets the sandbox.",
           "type": "string", "x-or-callback": true},
  "HostPort": {"description": "A port number, or `HOST:INSIDE`.", "type": ["integer", "string"]},
  "Interval": {"description": "The lower and the upper end of an interval.",
               "type": "array", "items": {"type": "number"}, "minItems": 2, "maxItems": 2},
  "PrepareStep": {"description": "A shell command, or a function with a revision.",
                  "type": "string", "x-or-callback": true},
  "Secret": {"description": "`VAR@URL`, or `VAR:HEADER@URL`.", "type": "string"},
  "Skill": {"description": "The path of a skill, or skills from a repository.",
            "anyOf": [{"type": "string", "format": "path"}, {"$ref": "#/$defs/RepoSkills"}]},
  "SnapshotRef": {"description": "The id or the name of a snapshot.", "type": "string"}
})json";

template <class T>
using Tag = std::type_identity<T>;

Json typed(const char* type, const char* format = "") {
  return Json::object({{"type", type}, {"format", or_null(format)}}).compact();
}

Json reference(const std::string& name) { return Json::object({{"$ref", "#/$defs/" + name}}); }

Json nullable(const Json& type) {
  return Json::object({{"anyOf", Json::array({type, typed("null")})}});
}

/// Returns null for a flag that is not set, so that `compact` leaves it out.
Json if_set(bool flag) { return flag ? Json(true) : Json(); }

Json type_of_form(ValueForm form) {
  switch (form) {
    case ValueForm::plain: break;
    case ValueForm::path: return typed("string", "path");
    case ValueForm::bytes: return typed("string", "base64");
    case ValueForm::size:
      return Json::parse(R"({"type": ["integer", "string"], "format": "size"})");
    case ValueForm::json: return Json::object({{"format", "json"}});
    case ValueForm::json_object: return typed("object", "json");
  }
  return {};
}

/// Replaces the type by that of the form. An optional value stays optional.
Json with_form(const Json& type, ValueForm form) {
  if (form == ValueForm::plain) return type;
  return type["anyOf"].is_null() ? type_of_form(form) : nullable(type_of_form(form));
}

Json with_traits(const Json& type, const FieldDescription& field) {
  if (field.choices != nullptr) {
    std::vector<Json> choices;
    for (const auto& choice : split(field.choices, ' ')) choices.emplace_back(choice);
    return Json::object({{"enum", choices}});
  }
  const Json formed = with_form(type, field.form);
  return field.form == ValueForm::json_object && field.has(kNullIfEmpty) ? nullable(formed)
                                                                         : formed;
}

template <class T>
Json default_json(const T& value) {
  if constexpr (DescribedEnum<T>) {
    const bool is_listed = std::ranges::count(EnumDescription<T>::values(), value) != 0;
    return is_listed ? Json(to_string(value)) : Json();
  } else if constexpr (requires { value.has_value(); }) {
    return value ? default_json(*value) : Json();
  } else if constexpr (std::convertible_to<T, std::chrono::nanoseconds>) {
    return std::chrono::duration<double>(value).count();
  } else if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else if constexpr (std::convertible_to<T, std::string>) {
    return std::string(value);
  } else {
    return {};
  }
}

class SchemaWriter {
 public:
  template <class Function>
  void operator()(const CallDescription& call, Function function) {
    add_call(call, decltype(signature_of(function))());
  }

  Json document() {
    of<RepoSkills>();
    return Json::object(
        {{"$schema", "https://json-schema.org/draft/2020-12/schema"},
         {"title", "The API of sandfork"},
         {"description", "Generated from src/api/description/ by scripts/generate-api."},
         {"$defs", Json::parse(kShortForms).with(definitions_)},
         {"x-order", order_},
         {"x-calls", calls_}});
  }

 private:
  template <class T>
  Json of() {
    return type(Tag<std::decay_t<T>>());
  }

  static Json type(Tag<void> /*tag*/) { return typed("null"); }
  static Json type(Tag<bool> /*tag*/) { return typed("boolean"); }
  static Json type(Tag<double> /*tag*/) { return typed("number"); }
  static Json type(Tag<std::string> /*tag*/) { return typed("string"); }
  static Json type(Tag<PythonPlugin> /*tag*/) { return typed("string"); }
  static Json type(Tag<std::string_view> /*tag*/) { return typed("string", "base64"); }
  static Json type(Tag<Bytes> /*tag*/) { return typed("string", "base64"); }
  static Json type(Tag<std::filesystem::path> /*tag*/) { return typed("string", "path"); }
  static Json type(Tag<Time> /*tag*/) { return typed("string", "date-time"); }
  static Json type(Tag<Command> /*tag*/) { return reference("Command"); }
  static Json type(Tag<Hook> /*tag*/) { return reference("Hook"); }
  static Json type(Tag<HostPort> /*tag*/) { return reference("HostPort"); }
  static Json type(Tag<Interval> /*tag*/) { return reference("Interval"); }
  static Json type(Tag<PrepareStep> /*tag*/) { return reference("PrepareStep"); }
  static Json type(Tag<Secret> /*tag*/) { return reference("Secret"); }
  static Json type(Tag<Skill> /*tag*/) { return reference("Skill"); }
  static Json type(Tag<SnapshotRef> /*tag*/) { return reference("SnapshotRef"); }
  static Json type(Tag<std::stop_token> /*tag*/) { return {}; }
  Json type(Tag<Headers> /*tag*/) { return of<Env>(); }

  template <std::integral T>
  static Json type(Tag<T> /*tag*/) {
    return typed("integer");
  }
  template <class Count, class Unit>
  static Json type(Tag<std::chrono::duration<Count, Unit>> /*tag*/) {
    return typed("number", "seconds");
  }
  template <HeldByHandle T>
  static Json type(Tag<T> /*tag*/) {
    return Json::object({{"x-handle", kHandleName<T>}});
  }
  template <class T>
  Json type(Tag<std::shared_ptr<T>> /*tag*/) {
    return of<T>();
  }
  template <class T>
  Json type(Tag<std::optional<T>> /*tag*/) {
    return nullable(of<T>());
  }
  template <class T>
  Json type(Tag<std::vector<T>> /*tag*/) {
    return typed("array").with({{"items", of<T>()}});
  }
  template <class T>
  Json type(Tag<std::map<std::string, T>> /*tag*/) {
    return typed("object").with({{"additionalProperties", of<T>()}});
  }
  template <class Result, class... Parameters>
  Json type(Tag<std::function<Result(Parameters...)>> /*tag*/) {
    const std::vector<Json> parameters{of<Parameters>()...};
    return Json::object(
        {{"x-callback", Json::object({{"parameters", parameters}, {"result", of<Result>()}})}});
  }

  template <DescribedEnum T>
  Json type(Tag<T> /*tag*/) {
    using Description = EnumDescription<T>;
    const Json values = array_of(Description::values(), [](T value) { return to_string(value); });
    return define(Description::kName, Description::kDoc, {{"enum", values}});
  }

  template <DescribedRecord T>
  Json type(Tag<T> /*tag*/) {
    using Description = RecordDescription<T>;
    const T blank = blank_record<T>();
    std::vector<std::pair<FieldDescription, Json>> fields;
    const char* base = for_each_field<T>([&](auto get, const FieldDescription& field) {
      using Value = std::decay_t<decltype(std::invoke(get, blank))>;
      // Where a record holds the options of an environment, a client gives the environment.
      using Seen = std::conditional_t<std::same_as<Value, EnvironmentOptions>, Environment, Value>;
      fields.emplace_back(field, property(field, of<Seen>(), default_json(std::invoke(get, blank)),
                                          DescribedEnum<Value>));
    });
    return define(Description::kName, Description::kDoc, record(Description::kRole, base, fields));
  }

  static Json property(const FieldDescription& field, const Json& type, const Json& initial,
                       bool is_enum) {
    const Json whole = is_enum && initial.is_null() ? nullable(type) : with_traits(type, field);
    const bool has_default = !field.has(kRequired) && field.form != ValueForm::json_object;
    return whole
        .with({{"description", field.doc},
               {"default", has_default ? initial : Json()},
               {"x-positional", if_set(field.has(kPositional))},
               {"x-sensitive", if_set(field.has(kSensitive))},
               {"x-flattened", if_set(field.has(kFlattened))}})
        .compact();
  }

  static std::vector<Json::Member> record(
      RecordRole role, const char* base,
      const std::vector<std::pair<FieldDescription, Json>>& fields) {
    constexpr std::array kRoles{"result", "input", "value", "options"};
    std::vector<Json::Member> properties;
    std::vector<std::string> order;
    std::vector<std::string> required;
    for (const auto& [field, schema] : fields) {
      if (field.has(kOnlyInJson)) continue;
      const bool is_required =
          role == RecordRole::result ? !field.has(kDefaulted) : field.has(kRequired);
      properties.emplace_back(field.name,
                              is_required ? schema.with({{"default", {}}}).compact() : schema);
      order.emplace_back(field.name);
      if (is_required) required.emplace_back(field.name);
    }
    return {{"type", "object"},
            {"properties", Json::object(properties)},
            {"required", required},
            {"x-order", order},
            {"x-role", kRoles.at(static_cast<std::size_t>(role))},
            {"x-base", base != nullptr ? Json(base) : Json()}};
  }

  /// A definition comes after those that it refers to in `order_`.
  Json define(const char* name, const char* doc, const std::vector<Json::Member>& members) {
    if (std::ranges::count(order_, name) == 0) {
      order_.emplace_back(name);
      definitions_.emplace_back(name, Json::object(members).with({{"description", doc}}).compact());
    }
    return reference(name);
  }

  template <class T>
  static constexpr bool can_cancel() {
    return std::same_as<T, std::stop_token> || requires(T& options) {
      requires DescribedRecord<T>;
      options.stop = std::stop_token();
    };
  }

  template <class Result, class... Parameters>
  void add_call(const CallDescription& call, Signature<Result, Parameters...> /*signature*/) {
    add_call(call, {of<Parameters>()...}, of<Result>(),
             (can_cancel<std::decay_t<Parameters>>() || ...));
  }

  void add_call(const CallDescription& call, std::vector<Json> types, const Json& result,
                bool is_cancellable) {
    std::erase(types, Json());
    if (types.size() != call.parameters.size())
      fail_input("the description of " + std::string(call.name) + " must name each parameter");
    std::vector<Json> parameters;
    for (const ParameterDescription& each : call.parameters) {
      Json parameter = with_form(types[parameters.size()], each.form).with({{"title", each.name}});
      if (each.default_json != nullptr)
        parameter = parameter.with({{"default", Json::parse(each.default_json)}});
      parameters.push_back(parameter);
    }
    const auto has = [&](unsigned flag) { return (call.flags & flag) != 0; };
    calls_.push_back(Json::object({{"name", call.name},
                                   {"description", call.doc},
                                   {"parameters", parameters},
                                   {"without", call.without.empty() ? Json() : Json(call.without)},
                                   {"result", result},
                                   {"waits", has(kWaits)},
                                   {"cancellable", is_cancellable},
                                   {"touches_host", has(kHost)},
                                   {"exclusive", if_set(has(kExclusive))},
                                   {"property", if_set(has(kProperty))},
                                   {"internal", if_set(has(kInternal))}})
                         .compact());
  }

  std::vector<Json::Member> definitions_;
  std::vector<std::string> order_;
  std::vector<Json> calls_;
};

}  // namespace
}  // namespace sandfork::description

int main() {
  try {
    sandfork::description::SchemaWriter writer;
    sandfork::description::describe_calls(writer);
    return std::fputs(writer.document().pretty().c_str(), stdout) < 0 ? 1 : 0;
  } catch (const std::exception& error) {
    static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
    return 1;
  }
}
