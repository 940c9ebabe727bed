#include "policy-service/planning/tool_schema.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/json/json.h"
#include "common/results/failure.h"
#include "policy-service/model/sql_values.h"

namespace postern::policy {
namespace {

using enum Parameter::Type;

constexpr double kMaxExactInteger = 0x1p53;

struct TypeNames {
  const char* schema_name;
  const char* singular;
  const char* plural;
};

TypeNames GetTypeNames(Parameter::Type type) {
  static constexpr TypeNames kNames[] = {
      {"string", "a string", "strings"},
      {"integer", "a whole number", "whole numbers"},
      {"number", "a number", "numbers"},
      {"boolean", "true or false", "booleans"},
      {"object", "an object", "objects"}};
  return kNames[static_cast<size_t>(type)];
}

bool HasType(const Json& value, Parameter::Type type) {
  switch (type) {
    case kString:
      return value.is_string();
    case kInteger:
      return value.is_number() &&
             std::abs(value.get<double>()) <= kMaxExactInteger &&
             std::trunc(value.get<double>()) == value.get<double>();
    case kNumber:
      return IsNumber(value) || IsDecimalNumber(GetStringOrEmpty(value));
    case kBoolean:
      return value.is_boolean();
    case kObject:
      return value.is_object();
  }
  return false;
}

absl::Status MakeArgumentError(absl::string_view name,
                               absl::string_view error_detail) {
  return MakeRefusal(
      "InvalidArguments",
      absl::StrCat("The argument ", Quote(name), " ", error_detail));
}

absl::Status CheckValue(const Json& value, const Parameter& parameter) {
  if (value.is_null()) {
    return parameter.is_required
               ? MakeArgumentError(parameter.name,
                                   "is required. " + parameter.description)
               : absl::OkStatus();
  }
  const auto has_expected_type = [&](const Json& item) {
    return HasType(item, parameter.type);
  };
  if (parameter.is_list
          ? !value.is_array() ||
                !std::all_of(value.begin(), value.end(), has_expected_type)
          : !has_expected_type(value)) {
    const TypeNames names = GetTypeNames(parameter.type);
    return MakeArgumentError(
        parameter.name,
        absl::StrCat("must be ", parameter.is_list ? "an array of " : "",
                     parameter.is_list ? names.plural : names.singular, ". ",
                     parameter.description));
  }
  if (!parameter.allowed_values.empty() &&
      std::ranges::none_of(parameter.allowed_values,
                           [&](const std::string& allowed_value) {
                             return absl::EqualsIgnoreCase(
                                 allowed_value, GetStringOrEmpty(value));
                           })) {
    return MakeArgumentError(
        parameter.name,
        absl::StrCat(
            "must be one of: ", absl::StrJoin(parameter.allowed_values, ", "),
            ". ", parameter.description));
  }
  return parameter.members.empty() ? absl::OkStatus()
                                   : CheckArguments(value, parameter.members);
}

}  // namespace

Json BuildJsonSchema(absl::Span<const Parameter> parameters) {
  Json schema = {{"type", "object"}, {"properties", Json::object()}};
  for (const Parameter& parameter : parameters) {
    Json item = {{"type", GetTypeNames(parameter.type).schema_name}};
    if (parameter.type == kObject) {
      item = BuildJsonSchema(parameter.members);
      if (parameter.members.empty()) item["additionalProperties"] = true;
    }
    if (!parameter.allowed_values.empty())
      item["enum"] = parameter.allowed_values;
    Json& property = schema["properties"][parameter.name];
    property =
        parameter.is_list ? Json{{"type", "array"}, {"items", item}} : item;
    if (!parameter.description.empty())
      property["description"] = parameter.description;
    if (parameter.is_required) schema["required"].push_back(parameter.name);
  }
  return schema;
}

absl::Status CheckArguments(const Json& arguments,
                            absl::Span<const Parameter> parameters) {
  for (const auto& [key, value] : arguments.get_ref<const Json::object_t&>()) {
    if (value.is_null() ||
        std::ranges::count(parameters, key, &Parameter::name) > 0)
      continue;
    std::vector<absl::string_view> names(parameters.size());
    std::ranges::transform(parameters, names.begin(), &Parameter::name);
    return MakeArgumentError(
        key, "is unknown." + FormatSuggestionOrList(key, names));
  }
  for (const Parameter& parameter : parameters) {
    RETURN_IF_ERROR(
        CheckValue(GetMemberOrNull(arguments, parameter.name), parameter));
  }
  return absl::OkStatus();
}

}  // namespace postern::policy
