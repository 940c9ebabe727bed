#include "policy-service/effects/change_tracking.h"

#include <algorithm>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/quoted_text.h"
#include "common/results/failure.h"
#include "policy-service/effects/cascade_graph.h"
#include "policy-service/effects/write_statement.h"
#include "policy-service/model/access_set.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/planning/tool_call.h"

namespace postern::policy {
namespace {

using executor::v1::ChangeTracking;

// Handlers of the foreign data wrappers that commit or roll back the remote
// transaction with the local transaction.
constexpr absl::string_view kTransactionalHandlers[] = {"postgres_fdw_handler",
                                                        "oracle_fdw_handler"};

executor::v1::Truncation& AddTruncation(const pg::Relation& table,
                                        const CatalogIndex& catalog,
                                        ChangeTracking& tracking) {
  executor::v1::Truncation& truncation = *tracking.add_truncations();
  for (const pg::Relation* member : catalog.GetInheritanceTree(table))
    truncation.add_table_oids(member->oid());
  return truncation;
}

// The statistics counters omit truncated rows. The plan counts the rows of the
// call's own TRUNCATE; tables that a called routine truncates are counted
// before the write.
void AddTruncations(const ToolCall& call, const AccessSet& access_set,
                    const executor::v1::Plan& plan, ChangeTracking& tracking) {
  const CatalogIndex& catalog = access_set.catalog();
  if (std::ranges::count(plan.statements(),
                         executor::v1::STATEMENT_PURPOSE_TRUNCATED_ROW_COUNT,
                         &Statement::purpose) > 0) {
    for (const uint32_t oid : access_set.ListWrittenOids())
      AddTruncation(*catalog.FindRelationByOid(oid), catalog, tracking);
  }
  std::set<std::string> names;
  for (const Entity* entity : access_set.entities()) {
    for (const Overload& overload : entity->overloads) {
      names.insert(overload.function->truncated_names().begin(),
                   overload.function->truncated_names().end());
    }
  }
  for (const std::string& name : names) {
    for (const pg::Relation* table : catalog.FindRelationsByName(name)) {
      // A database role may lack the login role's grants.
      if ((table->kind() != "r" && table->kind() != "p") ||
          !table->may_select() || table->has_row_security() ||
          !plan.session().database_role().empty()) {
        continue;
      }
      AddTruncation(*table, catalog, tracking)
          .set_count_sql(BuildCountQuery(
              absl::StrCat("SELECT FROM ", QuoteIdentifier(table->schema()),
                           ".", QuoteIdentifier(name)),
              tracking.max_row_count()));
    }
  }
  for (const Entity* entity : call.policy().cascade_entities()) {
    if (entity->catalog == &catalog)
      AddTruncation(*entity->relation, catalog, tracking);
  }
}

}  // namespace

Relations ListChangedRelations(const AccessSet& access_set,
                               const WriteStatements& writes) {
  std::set<uint32_t> oids = access_set.ListWrittenOids();
  for (const WriteStatement& write : writes) {
    for (const CascadeGraph::Node& node : write.cascades().nodes())
      oids.insert(node.change.relation->oid());
  }
  const CatalogIndex& catalog = access_set.catalog();
  Relations relations;
  std::set<uint32_t> visited_oids;
  for (const uint32_t oid : oids) {
    for (const pg::Relation* member :
         catalog.GetInheritanceTree(*catalog.FindRelationByOid(oid))) {
      if (visited_oids.insert(member->oid()).second)
        relations.push_back(member);
    }
  }
  return relations;
}

absl::Status CheckForeignTables(const Relations& changed_relations) {
  for (const pg::Relation* relation : changed_relations) {
    if (relation->kind() != "f" ||
        std::ranges::count(kTransactionalHandlers,
                           relation->foreign_handler()) > 0) {
      continue;
    }
    return MakeRefusal(
        "PermissionDenied",
        "The write reaches a foreign table whose wrapper is not known to roll "
        "back, so a failed or oversized write could not be undone. Nothing "
        "ran. "
        "Only postgres_fdw and oracle_fdw tables can be written; write to the "
        "remote system itself instead.");
  }
  return absl::OkStatus();
}

void PlanChangeTracking(const ToolCall& call, const AccessSet& access_set,
                        const WriteStatements& writes,
                        const Relations& changed_relations,
                        executor::v1::Plan& plan) {
  for (const pg::Relation* relation : changed_relations)
    plan.mutable_commit_guards()->add_changed_table_oids(relation->oid());
  const bool may_change_any_table =
      access_set.calls_user_function() ||
      std::ranges::any_of(changed_relations, [](const pg::Relation* relation) {
        return relation->has_trigger() || relation->calls_user_function();
      });
  if (!may_change_any_table &&
      std::ranges::all_of(writes, [](const WriteStatement& write) {
        return write.cascades().edges().empty();
      })) {
    return;
  }
  ChangeTracking& tracking =
      *plan.mutable_commit_guards()->mutable_change_tracking();
  tracking.set_max_row_count(call.GetMaxAffectedRows());
  *tracking.mutable_row_limit_failure() = call.MakeRowLimitFailure();
  if (may_change_any_table) {
    AddTruncations(call, access_set, plan, tracking);
  } else {
    for (const pg::Relation* relation : changed_relations)
      tracking.add_table_oids(relation->oid());
  }
  std::set<uint32_t> partition_oids;
  for (const WriteStatement& write : writes) {
    for (const CascadeGraph::Node& node : write.cascades().nodes()) {
      const auto& [relation, action] = node.change;
      if (action != Action::kUpdate || relation->kind() != "p") continue;
      for (const uint32_t oid :
           ListStorageOids(*relation, access_set.catalog()))
        partition_oids.insert(oid);
    }
  }
  tracking.mutable_updated_partition_oids()->Assign(partition_oids.begin(),
                                                    partition_oids.end());
}

}  // namespace postern::policy
