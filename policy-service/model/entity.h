#ifndef POSTERN_POLICY_SERVICE_MODEL_ENTITY_H_
#define POSTERN_POLICY_SERVICE_MODEL_ENTITY_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "common/config/config.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/condition.h"
#include "policy-service/model/field.h"

namespace postern::policy {

using config::Action;

// The fields and rows that one role can access with one action.
struct Access {
  // A masked field and the placeholder for its column.
  struct MaskedField {
    Field field;
    pg::Column column;
  };

  // Returns the entity's `field` or its masked form, or null if it is excluded.
  const Field* FindEffectiveField(const Field& field) const;
  // Returns true if `field` is accessible unmasked.
  bool Allows(const Field& field) const {
    return FindEffectiveField(field) == &field;
  }
  bool is_limited() const { return has_field_rule || row_rule.has_value(); }

  Fields fields;  // In table order.
  bool has_field_rule = false;
  // The entity's fields that the action's "include" list names.
  Fields named_fields;
  // True if the "include" list also has "*", so that `named_fields` are
  // exceptions.
  bool includes_all = false;
  std::optional<Condition> row_rule;
  std::vector<std::shared_ptr<const MaskedField>> masked_fields;
  // A text description of the rules. Equal rules have equal summaries.
  std::string summary;
};

using RolePermissions = std::map<Action, Access>;

// One parameter of a routine.
struct RoutineParameter {
  std::string name;      // "arg2" for an unnamed second parameter.
  std::string sql_name;  // Empty if the parameter is unnamed.
  std::string description;
  uint32_t type_oid = 0;
  bool is_output = false;
  bool has_sql_default = false;
  std::string default_json;  // From the config; empty if there is none.

  bool is_required() const {
    return !is_output && !has_sql_default && default_json.empty();
  }
};

struct Overload {
  const pg::Function* function;
  std::vector<RoutineParameter> parameters;
};

// A relation or routine with its permissions. Not copyable, because it holds
// pointers to its own members. Role names are in lower case.
struct Entity {
  Entity() = default;
  Entity(Entity&&) = default;
  Entity& operator=(Entity&&) = default;

  // Returns the own or inherited permissions of `role`. If they are empty, the
  // entity must be indistinguishable from a nonexistent one for that role.
  const RolePermissions& GetPermissions(const std::string& role) const;
  bool IsVisibleTo(const std::string& role) const {
    return !GetPermissions(role).empty();
  }
  // Returns null if `role` lacks `action`.
  const Access* FindAccess(const std::string& role, Action action) const;
  // Returns true if `role` may read every row on which it may perform `action`.
  bool CanReadAffectedRows(const std::string& role, Action action) const;

  // Returns true if any action of `role` has a field or row rule.
  bool IsRestrictedFor(const std::string& role) const;
  // Returns the fields that `role` may read, write or use as a key, in table
  // order.
  Fields GetVisibleFields(const std::string& role) const;
  // Returns true if the config grants `role` any action, including disabled
  // ones. Custom tools are authorized by this check.
  bool IsGrantedTo(const std::string& role) const;

  // Removes the actions in `actions_by_role` from exactly those roles of
  // `config`. A role that inherited an action from one of them keeps it.
  void RemoveActions(
      const config::Config& config,
      const std::map<std::string, config::Actions>& actions_by_role);

  std::string name;
  std::string source_location;  // "FILE:LINE"; empty for a generated entity.
  std::string description;
  std::string provider;
  const CatalogIndex* catalog = nullptr;
  SqlName sql_name;  // Schema-qualified.

  // Exactly one of `relation` and `overloads` is set.
  const pg::Relation* relation = nullptr;
  std::vector<Overload> overloads;

  std::vector<Field> fields;
  Fields key;  // Empty if the entity has no key.
  // True if `key` is the table's primary key, and so is guaranteed unique.
  bool has_primary_key = false;
  std::string custom_tool;
  // True if discovery lists the entity when the caller does not name it.
  bool is_listed = true;
  // See config::Entity::allows_cascade.
  bool allows_cascade = false;
  // See config::Entity::bypasses_row_security.
  bool bypasses_row_security = false;

  // Both are keyed by role. `permissions` omits disabled operations;
  // `is_granted_by_role` is true if the role has any action before that
  // filtering.
  std::map<std::string, RolePermissions> permissions;
  std::map<std::string, bool> is_granted_by_role;
};

// Returns true if `relation` is a non-built-in table or view, and so can be an
// entity.
bool IsUserTableOrView(const pg::Relation& relation);

// Returns true if a call of `routine` may write.
bool IsLifecycle(const pg::Function& routine);

// Returns true if a trigger or rule may skip or redirect a row of `action` on
// `relation`.
bool MaySkipRows(const pg::Relation& relation, Action action,
                 const CatalogIndex& catalog);

// Returns true if reading `relation` can run user-defined code.
bool ReadingRunsUserCode(const pg::Relation& relation);
// Returns true if writing to `relation` can run user-defined code.
bool WritingRunsUserCode(const pg::Relation& relation);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_MODEL_ENTITY_H_
