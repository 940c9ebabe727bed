#include "policy-service/model/write_text.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/quoted_text.h"

namespace postern::policy {

// Compares text representations, since the old and new values may differ in
// type.
std::string WriteText::BuildChangeCondition(const std::string& column) const {
  const auto it = assignments.find(column);
  if (it == assignments.end()) return "true";
  return absl::StrCat(
      alias, ".", QuoteIdentifier(column),
      R"(::pg_catalog.text COLLATE pg_catalog."C" IS DISTINCT FROM ()",
      it->second, "\n)::pg_catalog.text");
}

std::string WriteText::BuildSelect(absl::string_view select_list) const {
  return absl::StrCat(with_clause, "\nSELECT ", select_list, " ", from_clause,
                      "\n");
}

std::string WriteText::BuildNarrowedWrite(
    absl::string_view extra_condition) const {
  return absl::StrCat(before_where, "\nWHERE (", condition, "\n) AND ",
                      extra_condition, " ", after_where);
}

}  // namespace postern::policy
