#include "policy-service/sql/analysis/function_check.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/results/failure.h"
#include "policy-service/model/access_set.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/model/modes.h"
#include "policy-service/rules/compiled_policy.h"
#include "policy-service/sql/analysis/safe_functions.h"
#include "policy-service/sql/parser/sql_facts.h"
#include "policy-service/sql/resolver/relation_check.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "re2/re2.h"

namespace postern::policy {
namespace {

bool AcceptsArgumentCount(const pg::Function& function, size_t argument_count) {
  // WITHIN GROUP supplies some of an aggregate's arguments.
  if (function.kind() == "a") return true;
  const size_t declared_count = function.argument_oids().size();
  return argument_count + function.default_count() >= declared_count &&
         (argument_count <= declared_count || function.is_variadic());
}

class FunctionChecker {
 public:
  FunctionChecker(const StatementFacts& facts, ResolvedStatement& resolved,
                  const RoleContext& context, bool payload_writes,
                  AccessSet& access_set)
      : facts_(facts),
        resolved_(resolved),
        policy_(context.policy),
        catalog_(context.catalog),
        role_(context.role),
        payload_writes_(payload_writes),
        access_set_(access_set) {}

  absl::Status Run() {
    for (const SqlName& type : facts_.types) RETURN_IF_ERROR(CheckType(type));
    for (const FunctionCall& call : facts_.functions) {
      if (IsFirstOccurrence(call.is_output_only ? "p" : "f", call.name,
                            call.argument_count)) {
        RETURN_IF_ERROR(CheckCall(call));
      }
    }
    for (const FieldNotation& field : resolved_.field_notations) {
      if (IsFirstOccurrence("c", {.name = field.name},
                            (field.may_be_scalar ? 1 : 0) +
                                (field.columns == nullptr ? 2 : 0)))
        RETURN_IF_ERROR(CheckFieldNotation(field));
    }
    for (const SqlName& symbol : facts_.operators) {
      if (IsFirstOccurrence("o", symbol))
        RETURN_IF_ERROR(CheckOperator(symbol));
    }
    return CheckCasts();
  }

 private:
  // Returns true the first time `name` is checked, since a long statement
  // repeats the same names many times.
  bool IsFirstOccurrence(absl::string_view kind, const SqlName& name,
                         size_t count = 0) {
    return checked_keys_
        .insert(absl::StrCat(kind, count, ":", name.database.size(), ":",
                             name.schema.size(), ":", name.ToString()))
        .second;
  }

  absl::Status MakeNotAllowedError(absl::string_view object_kind,
                                   absl::string_view name) const {
    return MakeRefusal(
        "PermissionDenied",
        absl::StrCat("The ", object_kind, " ", Quote(name),
                     " does not exist, or the role ", Quote(role_),
                     " may not use it. Use ordinary built-in functions and "
                     "types, or a routine that describe_entities lists. An "
                     "operator can add a function to allowed-functions."));
  }

  void RecordVolatileRoutine() {
    access_set_.RaiseQueryClass(QueryClass::kLifecycle);
    resolved_.calls_volatile_routine = true;
  }

  // Returns true if the role may call `function`, and records the effects of
  // the call in `access_set_` and `resolved_`.
  bool AuthorizeFunction(const pg::Function& function) {
    resolved_.calls_aggregate |= function.kind() == "a";
    if (IsSafeFunction(function, catalog_)) return true;
    const bool is_volatile = function.volatility() == "v";
    const auto& allowed_functions = policy_.config().allowed_functions;
    // Only a READ ONLY transaction prevents a user-defined volatile function
    // from writing.
    const bool could_write =
        payload_writes_ && is_volatile && function.origin() == pg::ORIGIN_USER;
    if (!could_write && function.kind() != "p" &&
        (std::ranges::count(allowed_functions, function.name()) > 0 ||
         std::ranges::count(allowed_functions, GetQualifiedName(function)) >
             0)) {
      access_set_.RecordUserFunctionCall();
      // For example, setval().
      if (payload_writes_ && is_volatile) RecordVolatileRoutine();
      return true;
    }
    const auto entities = policy_.GetEntitiesForObject(function);
    if (entities.empty() ||
        std::ranges::any_of(entities, [&](const Entity* entity) {
          return !entity->IsVisibleTo(role_);
        })) {
      return false;
    }
    access_set_.AddRoutine(*entities.front());
    if (is_volatile && facts_.executes) RecordVolatileRoutine();
    return true;
  }

  bool AuthorizeFunctionByOid(uint32_t oid) {
    const pg::Function* function = catalog_.FindFunctionByOid(oid);
    return function != nullptr && AuthorizeFunction(*function);
  }

  absl::Status CheckCall(const FunctionCall& call) {
    std::vector<const pg::Function*> overloads =
        catalog_.FindFunctions(call.name);
    const auto cannot_match = [&](const pg::Function* function) {
      return !AcceptsArgumentCount(*function, call.argument_count);
    };
    // If no overload matches, keep them all so that PostgreSQL reports the
    // error.
    if (!std::ranges::all_of(overloads, cannot_match)) {
      std::erase_if(overloads, cannot_match);
    }
    // The regtype result of pg_typeof, used as a value, could look up any table
    // name.
    const bool prints_type =
        call.is_output_only && call.name.name == "pg_typeof";
    if (overloads.empty() ||
        !std::ranges::all_of(overloads, [&](const pg::Function* function) {
          return (prints_type && function->origin() == pg::ORIGIN_BUILT_IN) ||
                 AuthorizeFunction(*function);
        })) {
      return MakeNotAllowedError("function", call.name.ToString());
    }
    return absl::OkStatus();
  }

  absl::Status MakeUnknownFieldError(absl::string_view name) const {
    return MakeRefusal(
        "PermissionDenied",
        absl::StrCat(
            "The column or function ", Quote(name),
            " does not exist, or the role ", Quote(role_),
            " may not use it. If it is a column of a function or subquery, "
            "name it with an alias, as in FROM unnest(a) AS t (name)."));
  }

  // Returns true if the role knows `name` without guessing: as a column of a
  // table, type or function in the statement, or as a function or type.
  bool IsVisibleName(const std::string& name) {
    static const auto& kDefaultColumnPattern =
        *new RE2(R"((f|column)\d+|ordinality)");
    if (!visible_columns_.has_value()) FindVisibleColumns();
    const pg::Type* type = catalog_.FindType({.name = name});
    return visible_columns_->contains(name) ||
           RE2::FullMatch(name, kDefaultColumnPattern) ||
           (type != nullptr && type->origin() == pg::ORIGIN_BUILT_IN) ||
           std::ranges::any_of(
               catalog_.FindFunctions({.name = name}),
               [&](const pg::Function* function) {
                 return IsSafeFunction(*function, catalog_) ||
                        std::ranges::any_of(
                            policy_.GetEntitiesForObject(*function),
                            [&](const Entity* entity) {
                              return entity->IsVisibleTo(role_);
                            });
               });
  }

  void FindVisibleColumns() {
    visible_columns_.emplace();
    for (const TableUse& table : resolved_.tables) {
      for (const Column& column : table.columns)
        visible_columns_->insert(column.name);
    }
    for (const FunctionCall& call : facts_.functions) {
      for (const pg::Function* function : catalog_.FindFunctions(call.name)) {
        visible_columns_->insert(function->name());
        visible_columns_->insert(function->output_names().begin(),
                                 function->output_names().end());
      }
    }
    if (!occurring_types_.has_value()) FindOccurringTypes();
    for (const uint32_t oid : *occurring_types_) {
      const pg::Relation* relation = catalog_.FindRelationByOid(
          catalog_.FindTypeByOid(oid)->relation_oid());
      if (relation == nullptr) continue;
      for (const pg::Column& column : relation->columns())
        visible_columns_->insert(column.name());
    }
  }

  // PostgreSQL reads "x.name" as name(x), or as a cast, if x has no such field.
  absl::Status CheckFieldNotation(const FieldNotation& field) {
    const auto& [name, may_be_scalar, columns] = field;
    const auto make_error = [&] {
      return field.columns == nullptr
                 ? MakeUnknownFieldError(field.name)
                 : MakeColumnNotFoundError(field.name, *field.columns, role_);
    };
    // Otherwise the refusal below would show which names are functions.
    if (columns == nullptr && !policy_.config().exposes_whole_database &&
        !IsVisibleName(name))
      return make_error();
    // The name is more likely a column than an aggregate function.
    const bool calls_aggregate = resolved_.calls_aggregate;
    bool is_call = false;
    for (const pg::Function* function :
         catalog_.FindFunctions({.name = name})) {
      if (function->argument_oids().empty() ||
          !AcceptsArgumentCount(*function, 1) || function->kind() == "p") {
        continue;
      }
      const pg::Type& input_type =
          catalog_.GetBaseType(function->argument_oids(0));
      const bool takes_row = input_type.kind() == "c" ||
                             input_type.kind() == "p" ||
                             function->is_variadic();
      if ((may_be_scalar || takes_row) && !AuthorizeFunction(*function))
        return make_error();
      is_call |= takes_row;
    }
    if (columns == nullptr) resolved_.calls_aggregate = calls_aggregate;
    if (columns != nullptr && !is_call) return make_error();
    const pg::Type* type = catalog_.FindType({.name = name});
    if (may_be_scalar && type != nullptr && type->kind() != "c" &&
        !MayReferenceType(*type)) {
      return make_error();
    }
    return absl::OkStatus();
  }

  // A table's row type discloses its columns, so it requires read access to all
  // of them.
  bool MayReferenceType(const pg::Type& type) const {
    if (IsCatalogHandle(type)) return false;
    const pg::Relation* relation =
        catalog_.FindRelationByOid(type.relation_oid());
    if (relation != nullptr && relation->kind() != "c") {
      return CanReadAllColumns(*relation, {policy_, catalog_, role_});
    }
    return std::ranges::all_of(catalog_.GetComponentTypes(type),
                               [this](const pg::Type* component_type) {
                                 return MayReferenceType(*component_type);
                               });
  }

  // A user-defined type discloses its labels or members, so an entity that is
  // visible to the role must use it.
  bool IsTypeVisible(const pg::Type& type) const {
    if (type.origin() != pg::ORIGIN_USER ||
        policy_.config().exposes_whole_database)
      return true;
    const uint32_t oid =
        type.element_oid() != 0 ? type.element_oid() : type.oid();
    return std::ranges::any_of(policy_.entities(), [&](const Entity& entity) {
      if (entity.catalog != &catalog_ || !entity.IsVisibleTo(role_))
        return false;
      if (entity.relation != nullptr && entity.relation->row_type_oid() == oid)
        return true;
      std::vector<uint32_t> used_type_oids;
      for (const Field* field : entity.GetVisibleFields(role_))
        used_type_oids.push_back(field->column->type_oid());
      for (const Overload& overload : entity.overloads) {
        used_type_oids.push_back(overload.function->return_oid());
        std::ranges::copy(overload.function->argument_oids(),
                          std::back_inserter(used_type_oids));
      }
      return std::ranges::any_of(used_type_oids, [&](uint32_t used_type_oid) {
        return ContainsUserType(catalog_.FindTypeByOid(used_type_oid), oid);
      });
    });
  }

  bool ContainsUserType(const pg::Type* outer_type, uint32_t oid) const {
    return outer_type != nullptr && outer_type->origin() == pg::ORIGIN_USER &&
           (outer_type->oid() == oid ||
            std::ranges::any_of(catalog_.GetComponentTypes(*outer_type),
                                [&](const pg::Type* component_type) {
                                  return ContainsUserType(component_type, oid);
                                }));
  }

  absl::Status CheckType(const SqlName& name) {
    const pg::Type* type = catalog_.FindType(name);
    if (type == nullptr || !MayReferenceType(*type) || !IsTypeVisible(*type)) {
      return MakeNotAllowedError("type", name.ToString());
    }
    if (type->origin() == pg::ORIGIN_USER) access_set_.RecordUserFunctionCall();
    named_types_.insert(type->oid());
    return absl::OkStatus();
  }

  // Returns true if PostgreSQL cannot resolve the operator to `overload`. An
  // untyped literal can take a type that occurs nowhere else, but PostgreSQL
  // first tries the type of the other operand.
  bool IsOverloadExcluded(const pg::Operator& overload,
                          const std::vector<const pg::Operator*>& candidates) {
    const auto is_excluded = [&](uint32_t operand_oid,
                                 uint32_t other_operand_oid) {
      const pg::Type* type = catalog_.FindTypeByOid(operand_oid);
      return !MayTypeOccur(operand_oid) &&
             (type == nullptr || type->kind() != "d") &&
             (!MayTypeOccur(other_operand_oid) ||
              (operand_oid != 0 &&
               std::ranges::any_of(
                   candidates, [&](const pg::Operator* candidate) {
                     return candidate->left_oid() == other_operand_oid &&
                            candidate->right_oid() == other_operand_oid;
                   })));
    };
    return is_excluded(overload.left_oid(), overload.right_oid()) ||
           is_excluded(overload.right_oid(), overload.left_oid());
  }

  absl::Status CheckOperator(const SqlName& symbol) {
    const std::vector<const pg::Operator*> overloads =
        catalog_.FindOperators(symbol);
    const bool has_built_in = std::ranges::count(overloads, pg::ORIGIN_BUILT_IN,
                                                 &pg::Operator::origin) > 0;
    const auto is_allowed = [&](const pg::Operator* overload) {
      return overload->origin() == pg::ORIGIN_BUILT_IN ||
             (has_built_in && IsOverloadExcluded(*overload, overloads)) ||
             AuthorizeFunctionByOid(overload->function_oid());
    };
    if (overloads.empty() || !std::ranges::all_of(overloads, is_allowed)) {
      return MakeNotAllowedError("operator", symbol.ToString());
    }
    return absl::OkStatus();
  }

  absl::Status CheckCasts() {
    for (const pg::Cast& cast : catalog_.catalog().casts()) {
      const bool may_apply =
          MayTypeOccur(cast.source_oid()) &&
          (cast.is_explicit() ? named_types_.contains(cast.target_oid())
                              : MayTypeOccur(cast.target_oid()));
      if (may_apply && !AuthorizeFunctionByOid(cast.function_oid())) {
        return MakeNotAllowedError(
            "cast to", catalog_.GetBaseType(cast.target_oid()).name());
      }
    }
    return absl::OkStatus();
  }

  // Returns true if the statement can contain a value of type `type_oid`. This
  // prevents an operator or cast for one user-defined type from blocking
  // statements on other types.
  bool MayTypeOccur(uint32_t type_oid) {
    const pg::Type* type = catalog_.FindTypeByOid(type_oid);
    if (type == nullptr) return false;
    if (type->origin() == pg::ORIGIN_BUILT_IN) return true;
    if (!occurring_types_.has_value()) FindOccurringTypes();
    return occurring_types_->contains(type_oid) ||
           occurring_types_->contains(type->element_oid());
  }

  void FindOccurringTypes() {
    std::vector<uint32_t> pending(named_types_.begin(), named_types_.end());
    for (const TableUse& table : resolved_.tables) {
      for (const Column& column : table.columns)
        pending.push_back(column.field == nullptr
                              ? column.flow_node->type_oid
                              : column.field->column->type_oid());
      if (table.entity != nullptr &&
          (!table.is_restricted ||
           CanReadAllColumns(*table.entity->relation,
                             {policy_, catalog_, role_})))
        pending.push_back(table.entity->relation->row_type_oid());
      // A write may cast to the type of a column that the role cannot read.
      for (const Field* field :
           table.is_target ? table.entity->GetVisibleFields(role_) : Fields())
        pending.push_back(field->column->type_oid());
    }
    for (const FunctionCall& call : facts_.functions) {
      for (const pg::Function* function : catalog_.FindFunctions(call.name)) {
        pending.push_back(function->return_oid());
      }
    }
    occurring_types_.emplace();
    while (!pending.empty()) {
      const pg::Type* type = catalog_.FindTypeByOid(pending.back());
      pending.pop_back();
      if (type == nullptr || !occurring_types_->insert(type->oid()).second) {
        continue;
      }
      for (const pg::Type* component_type : catalog_.GetComponentTypes(*type)) {
        pending.push_back(component_type->oid());
      }
    }
  }

  const StatementFacts& facts_;
  ResolvedStatement& resolved_;
  const CompiledPolicy& policy_;
  const CatalogIndex& catalog_;
  const std::string& role_;
  const bool payload_writes_;
  AccessSet& access_set_;
  absl::flat_hash_set<std::string> checked_keys_;

  absl::flat_hash_set<uint32_t> named_types_;
  std::optional<absl::flat_hash_set<uint32_t>> occurring_types_;
  std::optional<absl::flat_hash_set<absl::string_view>> visible_columns_;
};

}  // namespace

absl::Status CheckFunctions(const StatementFacts& facts,
                            ResolvedStatement& resolved,
                            const RoleContext& context, bool payload_writes,
                            AccessSet& access_set) {
  return FunctionChecker(facts, resolved, context, payload_writes, access_set)
      .Run();
}

}  // namespace postern::policy
