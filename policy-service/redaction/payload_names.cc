#include "policy-service/redaction/payload_names.h"

#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/redaction/query_tree.h"
#include "policy-service/redaction/secret_index.h"
#include "policy-service/sql/parser/column_names.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/parser/sql_facts.h"
#include "policy-service/sql/parser/sql_parser.h"

namespace postern::policy {
namespace {

using tree::Element;
using tree::GetStringView;
using tree::IsPresent;

class NameCollector {
 public:
  explicit NameCollector(const SecretIndex& index) : index_(index) {
    names_.aliases = {"cmax", "cmin", "ctid", "tableoid", "xmax", "xmin"};
    names_.relations = {"excluded"};
  }

  std::optional<PayloadNames> Collect(const ParsedSql& parsed) {
    for (const StatementFacts& statement : parsed.statements)
      Visit("", statement.tree);
    for (const SqlName& name : relation_references_) {
      if (!AddRelation(name)) return std::nullopt;
    }
    return std::move(names_);
  }

 private:
  void Visit(absl::string_view key, Element node) {
    if (key == "RangeVar" ||
        (key == "relation" && IsPresent(node["relname"]))) {
      relation_references_.push_back(tree::GetRangeVarName(node));
      names_.relations.insert(GetStringView(node["relname"]));
    } else if (key == "alias" || key == "join_using_alias") {
      names_.relations.insert(GetStringView(node["aliasname"]));
      AddAliases(node["colnames"]);
    } else if (key == "CommonTableExpr") {
      with_queries_.insert(GetStringView(node["ctename"]));
      AddAliases(node["aliascolnames"]);
    } else if (key == "ResTarget" && IsPresent(node["name"])) {
      names_.aliases.insert(GetStringView(node["name"]));
    } else if (key == "ResTarget" && !IsPresent(node["val"]["ColumnRef"])) {
      names_.aliases.insert(GetDefaultColumnName(node["val"]));
    } else if (key == "RangeFunction" || key == "RangeTableFunc" ||
               key == "search_clause" || key == "cycle_clause") {
      names_.has_unlisted_columns = true;
    }
    VisitChildren(node, [this](auto... child) { Visit(child...); });
  }

  void AddAliases(tree::Value list) {
    for (const absl::string_view name : GetNames(list))
      names_.aliases.insert(name);
  }

  // Returns false if the relation's columns cannot be classified.
  bool AddRelation(const SqlName& name) {
    bool is_classified =
        name.schema.empty() && with_queries_.contains(name.name);
    if (name.schema == "information_schema")
      is_classified = names_.has_unlisted_columns = true;
    for (const pg::Relation* relation : FindRelations(index_, name)) {
      const bool is_built_in = relation->origin() == pg::ORIGIN_BUILT_IN;
      names_.has_unlisted_columns |= is_built_in;
      is_classified |= is_built_in ||
                       !index_.policy().GetEntitiesForObject(*relation).empty();
      if (!added_relations_.insert(relation).second) continue;
      for (const pg::Column& column : relation->columns())
        names_.columns.insert(column.name());
      names_.key_columns.insert(relation->primary_key().begin(),
                                relation->primary_key().end());
      const SecretIndex::NameSet& secret_columns =
          index_.GetSecretColumns(*relation);
      names_.secret_columns.insert(secret_columns.begin(),
                                   secret_columns.end());
    }
    return is_classified;
  }

  const SecretIndex& index_;
  PayloadNames names_;
  std::vector<SqlName> relation_references_;
  SecretIndex::NameSet with_queries_;
  absl::flat_hash_set<const pg::Relation*> added_relations_;
};

}  // namespace

bool PayloadNames::IsUndefined(absl::string_view name) const {
  // The columns of VALUES are column1, column2 and so on.
  return !has_unlisted_columns && !columns.contains(name) &&
         !aliases.contains(name) && !relations.contains(name) &&
         !absl::StartsWith(name, "column");
}

std::optional<PayloadNames> CollectPayloadNames(const SecretIndex& index,
                                                const ParsedSql& parsed) {
  return NameCollector(index).Collect(parsed);
}

std::vector<const pg::Relation*> FindRelations(const SecretIndex& index,
                                               const SqlName& name) {
  std::vector<const pg::Relation*> relations;
  for (const auto& [provider, catalog] : index.policy().catalogs()) {
    if (const pg::Relation* relation = catalog.FindRelation(name))
      relations.push_back(relation);
  }
  return relations;
}

}  // namespace postern::policy
