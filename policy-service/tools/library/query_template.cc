#include "policy-service/tools/library/query_template.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "common/base/quoted_text.h"
#include "common/base/suggestions.h"
#include "common/json/json.h"
#include "policy-service/model/sql_values.h"
#include "re2/re2.h"

namespace postern::policy {
namespace {

absl::Status MakeInvalidValueError(absl::string_view expected) {
  return absl::InvalidArgumentError(expected);
}

absl::StatusOr<std::string> ToSql(const Json& declaration, const Json& value) {
  if (value.is_structured()) return MakeInvalidValueError("a single value");
  std::string text = ToText(value);
  const absl::string_view type =
      GetStringOrEmpty(GetMemberOrNull(declaration, "type"));
  const Json& choices = GetMemberOrNull(declaration, "enum");
  if ((type == "enum" || !choices.empty()) &&
      std::ranges::none_of(
          choices, [&](const Json& choice) { return ToText(choice) == text; }))
    return MakeInvalidValueError("one of " + DumpJson(choices));
  const std::string pattern(
      GetStringOrEmpty(GetMemberOrNull(declaration, "pattern")));
  if (!pattern.empty() && !RE2::PartialMatch(text, RE2(pattern)))
    return MakeInvalidValueError("text that matches " + pattern);
  if (type == "number") {
    if (!IsDecimalNumber(text)) return MakeInvalidValueError("a number");
    // After a minus sign, a negative number would form "--" and start a
    // comment.
    return text.starts_with('-') ? absl::StrCat("(", text, ")") : text;
  }
  if (type == "boolean") {
    if (text != "true" && text != "false")
      return MakeInvalidValueError("true or false");
    return text;
  }
  if (type != "identifier") return absl::StrReplaceAll(text, {{"'", "''"}});
  if (!RE2::FullMatch(text, "[A-Za-z_][A-Za-z0-9_-]*"))
    return MakeInvalidValueError("a name of letters, digits, _ and -");
  return QuoteIdentifier(text);
}

}  // namespace

RenderedQuery RenderQuery(const Json& query, const Json& arguments) {
  RenderedQuery rendered_query;
  std::map<std::string, std::optional<std::string>> values;
  for (const Json& declaration : GetMemberOrNull(query, "params")) {
    const std::string name = ToText(GetMemberOrNull(declaration, "name"));
    const Json& value = GetMemberOrNull(arguments, name).is_null()
                            ? GetMemberOrNull(declaration, "default")
                            : GetMemberOrNull(arguments, name);
    if (value.is_null() && GetMemberOrNull(declaration, "required") != true) {
      values[name];
      continue;
    }
    const absl::StatusOr<std::string> sql = ToSql(declaration, value);
    values[name] = sql.value_or("");
    if (value.is_null()) {
      rendered_query.missing_parameters.push_back(&declaration);
    } else if (!sql.ok()) {
      rendered_query.errors.push_back(
          absl::StrCat(Quote(name), " must be ", sql.status().message(), "."));
    }
  }
  for (const auto& argument : arguments.items()) {
    if (!values.contains(argument.key()))
      rendered_query.unknown_parameters.push_back(argument.key());
  }
  static const auto& kPlaceholder =
      *new RE2(R"((?s)(.*?)\{\{\s*([A-Za-z_][\w-]*)\s*\}\})");
  const absl::string_view text =
      GetStringOrEmpty(GetMemberOrNull(query, "template"));
  re2::StringPiece remaining(text.data(), text.size());
  for (std::string prefix, name;
       RE2::Consume(&remaining, kPlaceholder, &prefix, &name);) {
    const std::optional<std::string>& value = values[name];
    if (!value.has_value())
      rendered_query.errors.push_back(
          absl::StrCat("The template needs a value for ", Quote(name), "."));
    absl::StrAppend(&rendered_query.sql, prefix, value.value_or(""));
  }
  rendered_query.sql.append(remaining.data(), remaining.size());
  return rendered_query;
}

}  // namespace postern::policy
