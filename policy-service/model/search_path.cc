#include "policy-service/model/search_path.h"

#include <algorithm>
#include <string>

#include "policy-service/model/catalog_index.h"
#include "policy-service/model/condition.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"

namespace postern::policy {

bool NeedsExtensionSchemas(const Entity& entity, const std::string& role,
                           bool is_typed_call) {
  const CatalogIndex& catalog = *entity.catalog;
  const auto& path = catalog.catalog().search_path();
  const auto extension_schemas =
      path.begin() + catalog.catalog().login_path_size();
  if (extension_schemas == path.end()) return false;
  const auto is_outside_path = [&](const Field& field) {
    return std::find(extension_schemas, path.end(),
                     catalog.GetBaseType(field.column->type_oid()).schema()) !=
           path.end();
  };
  if (is_typed_call) return std::ranges::any_of(entity.fields, is_outside_path);
  for (const auto& [action, access] : entity.GetPermissions(role)) {
    if (!access.row_rule.has_value()) continue;
    for (const Condition::Operand& operand : access.row_rule->operands) {
      if (operand.column != nullptr && is_outside_path(*operand.column))
        return true;
    }
  }
  return false;
}

}  // namespace postern::policy
