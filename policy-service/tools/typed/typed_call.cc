#include "policy-service/tools/typed/typed_call.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "common/config/tool_id.h"
#include "common/crypto/crypto.h"
#include "common/results/failure.h"
#include "policy-service/model/access_set.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/model/masked_text.h"
#include "policy-service/model/modes.h"
#include "policy-service/planning/plan_builder.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool.h"
#include "policy-service/planning/tool_call.h"

namespace postern::policy {
namespace {

absl::Status MakeEntityNotFoundError(const ToolCall& call,
                                     absl::string_view name) {
  std::vector<absl::string_view> visible_names;
  for (const Entity& entity : call.policy().entities()) {
    if (entity.IsVisibleTo(call.role()))
      visible_names.emplace_back(entity.name);
  }
  return MakeRefusal(
      "EntityNotFound",
      absl::StrCat("There is no entity ", Quote(name), ".",
                   FormatSuggestion(name, visible_names),
                   " describe_entities lists the available entities."));
}

QueryClass GetQueryClass(Action action) {
  if (action == Action::kRead) return QueryClass::kSelect;
  return action == Action::kDelete ? QueryClass::kMutationDelete
                                   : QueryClass::kMutationCreate;
}

}  // namespace

absl::StatusOr<const Field*> Target::FindField(absl::string_view name,
                                               absl::string_view argument,
                                               absl::string_view type) const {
  if (const Field* field = policy::FindField(access.fields, name)) return field;
  std::vector<absl::string_view> names;
  names.reserve(access.fields.size());
  for (const Field* field : access.fields) names.emplace_back(field->name);
  return MakeRefusal(
      access.has_field_rule ? "PermissionDenied" : type,
      absl::StrCat(Quote(entity.name), " has no field ", Quote(name),
                   access.has_field_rule
                       ? absl::StrCat(" that the role ", Quote(role), " may ",
                                      config::GetActionName(action))
                       : "",
                   " (in \"", argument, "\").",
                   FormatSuggestionOrList(name, names)));
}

absl::Status CheckNotMasked(const Field& field) {
  if (!field.mask.has_value()) return absl::OkStatus();
  return MakeRefusal("PermissionDenied",
                     DescribeMaskedRead(field.name, *field.mask));
}

bool ContainsKey(const Fields& fields, const Entity& entity) {
  return !entity.key.empty() &&
         std::ranges::all_of(entity.key, [&](const Field* field) {
           return std::ranges::count(fields, field) > 0;
         });
}

absl::StatusOr<Target> FindTarget(const ToolCall& call, Action action,
                                  CallFacts& facts) {
  const absl::string_view name = call.GetStringArgument("entity");
  const Entity* entity = call.policy().FindEntity(call.role(), name);
  if (entity == nullptr) return MakeEntityNotFoundError(call, name);
  if ((entity->relation == nullptr) != (action == Action::kExecute)) {
    return MakeRefusal(
        "InvalidEntity",
        absl::StrCat(Quote(name),
                     action == Action::kExecute
                         ? " is a table or view. This tool calls "
                           "routines; use read_records."
                         : " is a routine. This tool is for tables "
                           "and views; use execute_entity."));
  }
  const Access* access = entity->FindAccess(call.role(), action);
  if (access == nullptr ||
      (action == Action::kRead && access->fields.empty())) {
    facts.analysis.add_entities(entity->name);
    return MakeRefusal(
        "PermissionDenied",
        absl::StrCat("The role ", Quote(call.role()), " lacks the ",
                     config::GetActionName(action), " permission on ",
                     access == nullptr ? "" : "every field of ", Quote(name),
                     ". describe_entities shows what it may do."));
  }
  return Target{*entity, *access, call.role(), action};
}

absl::StatusOr<DatabasePlan> StartTypedPlan(const ToolCall& call,
                                            const Entity& entity,
                                            const AccessSet& access_set,
                                            CallFacts& facts) {
  RETURN_IF_ERROR(ClassifyCall(call, access_set, facts));
  ASSIGN_OR_RETURN(DatabasePlan planned,
                   StartPlan(call, config::ToolFamily::kTyped, entity.provider,
                             access_set, facts));
  executor::v1::Plan& plan = planned.plan;
  plan.mutable_result_spec()->set_format(executor::v1::RESULT_FORMAT_RECORDS);
  plan.mutable_result_spec()->mutable_records()->set_entity(entity.name);
  if (call.config().exposes_whole_database) {
    plan.mutable_error_disclosure()->set_text(executor::v1::ERROR_TEXT_FULL);
  } else if (call.config().is_development_mode &&
             !entity.IsRestrictedFor(call.role())) {
    plan.mutable_error_disclosure()->set_text(executor::v1::ERROR_TEXT_CHECKED);
    plan.mutable_error_disclosure()->add_visible_relations(
        entity.sql_name.ToString());
  }
  return planned;
}

absl::StatusOr<DatabasePlan> StartTypedPlan(const ToolCall& call,
                                            const Target& target,
                                            CallFacts& facts) {
  AccessSet access_set(*target.entity.catalog);
  access_set.AddRelation(target.entity, target.action);
  access_set.RaiseQueryClass(GetQueryClass(target.action));
  ASSIGN_OR_RETURN(DatabasePlan planned,
                   StartTypedPlan(call, target.entity, access_set, facts));
  if (planned.write_summary.has_value()) {
    planned.write_summary->may_count =
        target.action == Action::kCreate ||
        target.entity.CanReadAffectedRows(call.role(), target.action);
  }
  return planned;
}

void MapSqlStateToErrorType(const char* prefix, const char* type,
                            executor::v1::Plan& plan) {
  executor::v1::ErrorType& mapping =
      *plan.mutable_error_disclosure()->add_types();
  mapping.set_sqlstate_prefix(prefix);
  mapping.set_type(type);
}

executor::v1::RecordsSpec& SetRecordsReply(executor::v1::RecordsLayout layout,
                                           std::string message,
                                           executor::v1::Plan& plan) {
  executor::v1::RecordsSpec& records =
      *plan.mutable_result_spec()->mutable_records();
  records.set_layout(layout);
  records.set_message(std::move(message));
  return records;
}

absl::StatusOr<int64_t> GetPageSize(const ToolCall& call) {
  const config::Config& config = call.config();
  if (!call.HasArgument("first")) return config.default_page_size;
  const int64_t page_size = call.GetIntegerArgument("first");
  if (page_size == -1) return config.max_page_size;
  if (page_size > 0 && page_size <= config.max_page_size) return page_size;
  return MakeRefusal("BadRequest", absl::StrCat("\"first\" must be from 1 to ",
                                                config.max_page_size,
                                                ", or -1 for that maximum."));
}

absl::StatusOr<v1::Cursor> GetPageStart(const ToolCall& call,
                                        absl::string_view scope) {
  v1::Cursor page_start;
  page_start.set_scope(
      Sha256(absl::StrCat(call.GetStringArgument("entity"), "\n", scope)));
  if (call.GetStringArgument("after").empty()) return page_start;
  if (call.request().cursor().scope() != page_start.scope()) {
    return MakeRefusal(
        "BadRequest",
        "\"after\" is not a cursor for this entity and order. Pass "
        "the one from the last page unchanged, with the same "
        "\"orderby\", or leave it out to start again.");
  }
  return call.request().cursor();
}

}  // namespace postern::policy
