#ifndef POSTERN_CLI_CONFIG_DRAFT_H_
#define POSTERN_CLI_CONFIG_DRAFT_H_

#include <string>
#include <vector>

#include "common/json/json.h"
#include "policy-service/model/catalog_index.h"

namespace postern::cli {

// The initial entities generated from a database catalog.
struct Draft {
  OrderedJson entities = OrderedJson::object();
  // Each element has the form "entity.column".
  std::vector<std::string> excluded_columns;
  // The tables and views through which the database user would bypass row
  // security.
  std::vector<std::string> bypassing_relations;
};

// Returns entities that grant `role` read-only access to each table and view
// that the database user can read. Each entity has an "include" list, so that
// columns added later stay hidden. The list omits the columns that
// policy::IsSensitiveColumn() flags.
Draft DraftEntities(const policy::CatalogIndex& catalog,
                    const std::string& role);

}  // namespace postern::cli

#endif  // POSTERN_CLI_CONFIG_DRAFT_H_
