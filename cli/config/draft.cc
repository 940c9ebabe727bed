#include "cli/config/draft.h"

#include <map>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/rules/row_security.h"
#include "policy-service/rules/sensitive_columns.h"

namespace postern::cli {
namespace {

using executor::v1::Relation;

std::string QuoteSourceIdentifier(const std::string& name) {
  if (name.find_first_of(".[") == std::string::npos) return name;
  return absl::StrCat("[", absl::StrReplaceAll(name, {{"]", "]]"}}), "]");
}

}  // namespace

Draft DraftEntities(const policy::CatalogIndex& catalog,
                    const std::string& role) {
  std::multimap<std::string, const Relation*> relations_by_name;
  for (const Relation& relation : catalog.catalog().relations()) {
    if (policy::IsUserTableOrView(relation) &&
        relation.origin() == executor::v1::ORIGIN_USER &&
        relation.may_select() && !relation.is_partition() &&
        !policy::ContainsStatementText(relation, catalog))
      relations_by_name.emplace(relation.name(), &relation);
  }
  const executor::v1::DatabaseRole* login_role =
      policy::FindDatabaseRole("", catalog);
  Draft draft;
  for (const auto& [table, relation] : relations_by_name) {
    std::string name = relations_by_name.count(table) == 1
                           ? table
                           : absl::StrCat(relation->schema(), "_", table);
    while (draft.entities.contains(name)) name += "_";
    if (login_role != nullptr &&
        policy::FindBypassedTable(*relation, *login_role, catalog) != nullptr) {
      draft.bypassing_relations.push_back(policy::GetQualifiedName(*relation));
      continue;
    }
    OrderedJson read_action = {{"action", "read"}};
    for (const executor::v1::Column& column : relation->columns()) {
      if (!column.may_select()) continue;
      // In an "include" list, a column named "*" would match all columns.
      if (column.name() == "*" ||
          policy::IsSensitiveColumn(column, *relation, catalog)) {
        draft.excluded_columns.push_back(
            absl::StrCat(name, ".", column.name()));
      } else {
        read_action["fields"]["include"].push_back(column.name());
      }
    }
    if (!read_action.contains("fields")) continue;
    const std::string object =
        absl::StrCat(QuoteSourceIdentifier(relation->schema()), ".",
                     QuoteSourceIdentifier(table));
    const bool is_view = relation->kind() == "v" || relation->kind() == "m";
    OrderedJson& entity = draft.entities[name];
    entity["source"] = is_view
                           ? OrderedJson{{"object", object}, {"type", "view"}}
                           : OrderedJson(object);
    entity["permissions"][0] = {{"role", role},
                                {"actions", OrderedJson::array({read_action})}};
  }
  return draft;
}

}  // namespace postern::cli
