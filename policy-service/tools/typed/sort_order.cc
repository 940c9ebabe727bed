#include "policy-service/tools/typed/sort_order.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "common/base/limits.h"
#include "common/base/quoted_text.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/results/failure.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/model/sql_values.h"
#include "policy-service/model/statement_sql.h"
#include "policy-service/planning/tool_call.h"
#include "policy-service/tools/typed/typed_call.h"

namespace postern::policy {
namespace {

struct SortItem {
  std::string name;
  bool is_descending;
};

absl::StatusOr<SortItem> ParseSortItem(absl::string_view item) {
  absl::string_view remaining = absl::StripAsciiWhitespace(item);
  std::optional<std::string> name;
  if (absl::StartsWith(remaining, "'") || absl::StartsWith(remaining, "\"")) {
    name = ConsumeQuotedText(remaining);
  } else {
    name = std::string(remaining.substr(0, remaining.find(' ')));
    remaining.remove_prefix(name->size());
  }
  const std::string direction =
      absl::AsciiStrToLower(absl::StripAsciiWhitespace(remaining));
  if (!name.has_value() ||
      !(direction.empty() || direction == "asc" || direction == "desc")) {
    return MakeRefusal(
        "BadRequest",
        absl::StrCat("Bad \"orderby\" item ", Quote(item),
                     ". Write one field to an item, as in [\"price "
                     "desc\", \"'unit size' asc\"]."));
  }
  return SortItem{*std::move(name), direction == "desc"};
}

}  // namespace

absl::StatusOr<SortOrder> SortOrder::FromCall(const ToolCall& call,
                                              const Target& target,
                                              const Fields& selected_fields) {
  SortOrder order(target);
  for (const absl::string_view text : call.GetStringListArgument("orderby")) {
    ASSIGN_OR_RETURN(const SortItem item, ParseSortItem(text));
    ASSIGN_OR_RETURN(const Field* field,
                     target.FindField(item.name, "orderby"));
    if (!IsSortable(field->column->type_oid(), *target.entity.catalog)) {
      return MakeRefusal(
          "BadRequest",
          absl::StrCat(
              Quote(item.name),
              " is of a type that has no order. Sort by another field."));
    }
    // As in SQL, a masked field may be a sort key only if it is selected and
    // the caller sets no limit.
    if ((call.HasArgument("first") ||
         std::ranges::count(selected_fields, field) == 0) &&
        !ContainsKey(order.fields_, target.entity))
      RETURN_IF_ERROR(CheckNotMasked(*field));
    order.AddSortField(field, item.is_descending);
    if (order.fields_.size() > kMaxSortFields) {
      return MakeRefusal("BadRequest",
                         absl::StrCat("\"orderby\" has more than the limit of ",
                                      kMaxSortFields, " fields."));
    }
  }
  const Fields& key = target.entity.key;
  // Inheritance children may duplicate their parent's key values.
  const pg::Relation& relation = *target.entity.relation;
  const bool has_inheritance_children =
      relation.kind() != "p" && !relation.children().empty();
  order.uses_keyset_ = !key.empty() && !has_inheritance_children &&
                       std::ranges::all_of(key, [&](const Field* field) {
                         return target.access.Allows(*field);
                       });
  if (!order.uses_keyset_) return order;

  for (const Field* field : key) order.AddSortField(field, false);
  return order;
}

void SortOrder::AddSortField(const Field* field, bool is_descending) {
  if (std::ranges::count(fields_, field) > 0) return;
  fields_.push_back(field);
  is_descending_.push_back(is_descending);
}

std::string SortOrder::BuildOrderBySql() const {
  std::vector<std::string> terms;
  terms.reserve(fields_.size() + 1);
  for (size_t i = 0; i < fields_.size(); ++i) {
    terms.push_back(BuildFieldSql(*fields_[i]) +
                    (is_descending_[i] ? " DESC" : ""));
  }
  if (!uses_keyset_) {
    // Rows with equal text representations are indistinguishable, so their
    // order is irrelevant.
    const auto append_column = [](std::string* out, const Field* field) {
      *out += BuildFieldSql(*field);
    };
    terms.push_back(absl::StrCat(
        "ROW(", absl::StrJoin(target_.access.fields, ", ", append_column),
        ")::pg_catalog.text COLLATE \"C\""));
  }
  return " ORDER BY " + absl::StrJoin(terms, ", ");
}

std::vector<std::string> SortOrder::BuildKeysetConditions(
    const v1::Cursor& cursor, Statement& statement) const {
  const Entity& entity = target_.entity;
  std::vector<std::string> columns;
  std::vector<std::string> values;
  std::vector<std::string> ranges;
  std::string equality_prefix;  // Equalities on all preceding fields.
  bool is_uniform = true;
  for (size_t i = 0; i < fields_.size(); ++i) {
    const pg::Column& column = *fields_[i]->column;
    const std::string& name = columns.emplace_back(BuildFieldSql(*fields_[i]));
    const pg::Type& type = entity.catalog->GetBaseType(column.type_oid());
    const bool is_record = type.kind() == "c";
    const std::string null_test =
        name + (is_record ? " IS NOT DISTINCT FROM NULL" : " IS NULL");
    const executor::v1::SortValue& last_value =
        cursor.sort_key(static_cast<int>(i));
    is_uniform &= column.not_null() && !last_value.is_null() &&
                  is_descending_[i] == is_descending_[0];
    if (last_value.is_null()) {
      if (is_descending_[i])
        ranges.push_back(
            absl::StrCat("(", equality_prefix, "NOT ", null_test, ")"));
      absl::StrAppend(&equality_prefix, null_test, " AND ");
      continue;
    }
    const std::string& value =
        values.emplace_back(BindParameter(last_value.text(), "", statement) +
                            (is_record ? BuildCastSql(type) : ""));
    ranges.push_back(absl::StrCat("(", equality_prefix, name,
                                  is_descending_[i] ? " < " : " > ", value,
                                  ")"));
    if (!is_descending_[i] && !column.not_null())
      ranges.push_back(absl::StrCat("(", equality_prefix, null_test, ")"));
    absl::StrAppend(&equality_prefix, name, " = ", value, " AND ");
  }
  if (is_uniform) {
    return {absl::StrCat("(", absl::StrJoin(columns, ", "),
                         is_descending_[0] ? ") < (" : ") > (",
                         absl::StrJoin(values, ", "), ")")};
  }
  const bool is_indexed =
      fields_[0]->column->is_leading_index_column() ||
      (entity.relation->kind() == "v" && fields_[0] == entity.key[0]);
  if (is_indexed && !ranges.empty()) return ranges;
  return {ranges.empty()
              ? "false"
              : absl::StrCat("(", absl::StrJoin(ranges, " OR "), ")")};
}

}  // namespace postern::policy
