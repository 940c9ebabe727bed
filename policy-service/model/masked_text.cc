#include "policy-service/model/masked_text.h"

#include <cstddef>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/quoted_text.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "re2/re2.h"

namespace postern::policy {
namespace {

struct MaskSyntax {
  // Valid in both RE2 and PostgreSQL.
  LazyRE2 output_regex;
  // Matches the allowed LIKE patterns: first with asterisks, then without.
  LazyRE2 like_pattern_regex;
  const char* example;
};

// Indexed by config::Mask.
const MaskSyntax kMaskSyntaxes[] = {
    {{"[*]{4}|[^@][*]{3}@[^@]+"},
     {R"([^@*]?[%_]*(\\?\*)(\\?\*|[%_])*(@.*)?)"
      R"(|(\\.|[^%_@])?%+(@.*|(\\[^@]|[^%_@])*))"},
     " or its domain, as in LIKE '%@example.com'"},
    {{"[*]{4}(.{4})?"},
     {R"([%_]*(\\?\*)(\\?\*|[%_])*(\\.|[^%]){0,4}%*|%+(\\.|[^%]){0,4})"},
     " or its last four characters, as in LIKE '%1234'"},
    {{"[*]{4}"}, {R"([%_]*(\\?\*)(\\?\*|[%_])*|%+)"}, ""}};

const MaskSyntax& GetSyntax(config::Mask mask) {
  return kMaskSyntaxes[static_cast<size_t>(mask)];
}

}  // namespace

bool IsMaskedText(config::Mask mask, absl::string_view text) {
  return RE2::FullMatch(re2::StringPiece(text.data(), text.size()),
                        *GetSyntax(mask).output_regex);
}

// The optional quotes in the regex match a JSON string.
std::string RenderIsNotMaskedText(config::Mask mask,
                                  absl::string_view value_sql) {
  return absl::StrCat(
      "(", value_sql, "::pg_catalog.text COLLATE pg_catalog.\"default\" ~ ",
      QuoteLiteral(absl::StrCat(
          "^\"?(", GetSyntax(mask).output_regex->pattern(), ")\"?$")),
      ") IS NOT TRUE");
}

bool IsMaskedTextPattern(config::Mask mask, absl::string_view pattern) {
  return RE2::FullMatch(re2::StringPiece(pattern.data(), pattern.size()),
                        *GetSyntax(mask).like_pattern_regex);
}

std::string DescribeMaskedRead(absl::string_view name, config::Mask mask) {
  return absl::StrCat(
      "The column ", Quote(name),
      " is masked, so this comparison, join, grouping, sort or function would "
      "use the masked text instead of the value. Use the table's key or "
      "another column. You can select the column, and test it for null",
      mask == config::Mask::kRedact ? "" : ", its masked text",
      GetSyntax(mask).example, ".");
}

}  // namespace postern::policy
