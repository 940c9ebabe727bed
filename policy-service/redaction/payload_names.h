#ifndef POSTERN_POLICY_SERVICE_REDACTION_PAYLOAD_NAMES_H_
#define POSTERN_POLICY_SERVICE_REDACTION_PAYLOAD_NAMES_H_

#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/redaction/secret_index.h"
#include "policy-service/sql/parser/sql_parser.h"

namespace postern::policy {

// The names that the statements of one call can reference, ignoring scope.
// Holds views into the catalog and the parse tree.
struct PayloadNames {
  // The columns of the relations that the statements reference.
  SecretIndex::NameSet columns;
  SecretIndex::NameSet secret_columns;
  SecretIndex::NameSet key_columns;
  // The names of relations and WITH queries, and their aliases.
  SecretIndex::NameSet relations;
  // The column names that the statements themselves define.
  SecretIndex::NameSet aliases;
  // True if a function or a system relation has columns that are not listed
  // here.
  bool has_unlisted_columns = false;

  // Returns true if `name` is definitely undefined.
  bool IsUndefined(absl::string_view name) const;
};

// Returns nullopt if a relation does not exist or is not an entity, since any
// of its columns could then be secret.
std::optional<PayloadNames> CollectPayloadNames(const SecretIndex& index,
                                                const ParsedSql& parsed);

// Returns the relation that `name` resolves to in each provider that has it.
std::vector<const pg::Relation*> FindRelations(const SecretIndex& index,
                                               const SqlName& name);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_REDACTION_PAYLOAD_NAMES_H_
