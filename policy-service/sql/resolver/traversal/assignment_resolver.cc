#include "policy-service/sql/resolver/traversal/assignment_resolver.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "common/results/failure.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/model/masked_text.h"
#include "policy-service/model/write_protection.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/resolver/masked_operations.h"
#include "policy-service/sql/resolver/relation_check.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/resolver/scope.h"
#include "policy-service/sql/resolver/traversal/resolver_context.h"

namespace postern::policy {
namespace {

using tree::Element;
using tree::GetElements;
using tree::GetStringView;
using tree::IsPresent;
using tree::Value;

// Returns the expression that the ResTarget `target` assigns in SET.
Value GetAssignedValue(Value target) {
  const Value multi_assign = target["val"]["MultiAssignRef"];
  if (!IsPresent(multi_assign)) return target["val"];
  return multi_assign["source"]["RowExpr"]["args"].at(
      tree::GetUint64(multi_assign["colno"]) - 1);
}

bool IsUpsertKey(const WriteUse& write, absl::string_view name) {
  const Value conflict = write.node["onConflictClause"];
  return GetStringView(conflict["action"]) == "ONCONFLICT_UPDATE" &&
         std::ranges::any_of(
             GetElements(conflict["infer"]["indexElems"]),
             [&](Element index_element) {
               return GetStringView(index_element["IndexElem"]["name"]) == name;
             });
}

bool IsProposedValue(Value value, const std::string& name) {
  return tree::ToName(value["ColumnRef"]["fields"]).ToString() ==
         "excluded." + name;
}

}  // namespace

void AssignmentResolver::ReadAssignments(Value targets, WriteUse& write,
                                         Scope& scope) {
  context_.RequirePermission(*write.target, Action::kUpdate);
  for (const Element item : GetElements(targets)) {
    const Value target = item["ResTarget"];
    if (const Field* field = FindWritableField(GetStringView(target["name"]),
                                               *write.target, Action::kUpdate))
      CheckAssignment(*field, {GetAssignedValue(target)}, Action::kUpdate,
                      write);
  }
  DataFlowNode unused;
  expressions_.Visit(targets, scope, unused);
  for (const Element item : GetElements(targets))
    context_.redaction_checker().RejectInWrite(
        context_.redaction_checker().Evaluate(tree::ToValue(item)));
}

Fields AssignmentResolver::ReadInsertColumns(Value targets,
                                             std::optional<size_t> column_count,
                                             const std::vector<Value>& rows,
                                             WriteUse& write) {
  const TableUse& table = *write.target;
  context_.RequirePermission(*write.target, Action::kCreate);
  if (!context_.CheckWorkBudget()) return {};
  std::vector<absl::string_view> names;
  for (const Element item : GetElements(targets))
    names.push_back(GetStringView(item["ResTarget"]["name"]));
  if (!IsPresent(targets)) names = ListImplicitColumns(table, column_count);
  Fields inserted_fields;
  for (size_t i = 0; i < names.size(); ++i) {
    const Field* field = FindWritableField(names[i], table, Action::kCreate);
    if (field == nullptr) continue;
    inserted_fields.push_back(&table.entity->fields[field->index]);
    if (!field->column->is_generated() &&
        !GetMask(*table.entity, *field, context_.role()).has_value())
      continue;
    std::vector<Value> values;
    values.reserve(rows.size());
    for (const Value& row : rows) values.push_back(row.at(i));
    // The value comes from a query.
    if (rows.empty() || !column_count.has_value())
      values = {simdjson::NO_SUCH_FIELD};
    context_.AddWork(values.size() * i);
    CheckAssignment(*field, values, Action::kCreate, write);
  }
  return inserted_fields;
}

// As in PostgreSQL, the values are assigned to the table's first `column_count`
// columns.
std::vector<absl::string_view> AssignmentResolver::ListImplicitColumns(
    const TableUse& table, std::optional<size_t> column_count) {
  const Entity& entity = *table.entity;
  const Fields visible_fields = entity.GetVisibleFields(context_.role());
  std::vector<absl::string_view> names;
  for (const pg::Column& column : entity.relation->columns()) {
    context_.AddWork(visible_fields.size());
    if (column_count == names.size() || !context_.CheckWorkBudget()) break;
    names.emplace_back(column.name());
    if (FindColumn(visible_fields, column.name()) != nullptr ||
        !entity.FindAccess(context_.role(), Action::kCreate)->has_field_rule)
      continue;
    context_.RecordError(MakeRefusal(
        "PermissionDenied",
        absl::StrCat("Under the field rule on ",
                     Quote(GetStringView(table.range["relname"])),
                     ", these values cannot be matched to columns by position. "
                     "List the columns by name, as in INSERT INTO t (a, b).")));
  }
  return names;
}

const Field* AssignmentResolver::FindWritableField(absl::string_view name,
                                                   const TableUse& table,
                                                   Action action) {
  if (!context_.CheckWorkBudget()) return nullptr;
  const Access& access = *table.entity->FindAccess(context_.role(), action);
  context_.AddWork(access.fields.size());
  const Field* field = FindColumn(access.fields, name);
  if (field == nullptr && access.has_field_rule)
    context_.RecordError(MakeColumnNotWritableError(
        name, access.fields, table, config::GetActionName(action),
        context_.role()));
  return field;
}

// An absent element of `values` represents an expression that is not available
// here.
void AssignmentResolver::CheckAssignment(const Field& field,
                                         const std::vector<Value>& values,
                                         Action action, WriteUse& write) {
  const Entity& entity = *write.target->entity;
  const std::string& name = field.column->name();
  const bool is_create = action == Action::kCreate;
  // Assigning the proposed conflict key leaves the row's value unchanged.
  if (!is_create && IsUpsertKey(write, name) &&
      IsProposedValue(values[0], name))
    return;
  const bool is_default = std::ranges::all_of(values, [](const Value& value) {
    return IsPresent(value["SetToDefault"]);
  });
  for (const Entity* other_entity :
       context_.policy().GetEntitiesForObject(*entity.relation)) {
    const WriteProtection protection =
        GetWriteProtection(*other_entity, field, context_.role(), action,
                           context_.policy().config());
    const bool is_sequence = protection == WriteProtection::kSequence;
    if (protection == WriteProtection::kNone ||
        (is_default && (is_create || is_sequence ||
                        protection == WriteProtection::kComputed)))
      continue;
    if (is_create && is_sequence && IsUpsertKey(write, name) &&
        entity.relation->kind() == "r") {
      write.sequence_key = &field;
      continue;
    }
    context_.RecordError(MakeRefusal(
        "PermissionDenied", DescribeWriteProtection(protection, name, action)));
  }

  const std::optional<config::Mask> mask =
      GetMask(entity, field, context_.role());
  if (!mask.has_value()) return;
  bool is_computed = false;
  for (const Value& value : values) {
    const std::optional<absl::string_view> literal = ReadStringLiteral(value);
    if (literal.has_value() && IsMaskedText(*mask, *literal))
      context_.RecordError(
          MakeRefusal("PermissionDenied", DescribeMaskedTextWrite(name)));
    is_computed |=
        !IsPresent(value["A_Const"]) && !IsPresent(value["SetToDefault"]);
  }
  if (is_computed) write.masked_fields.emplace_back(&field, *mask);
}

}  // namespace postern::policy
