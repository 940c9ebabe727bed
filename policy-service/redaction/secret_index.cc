#include "policy-service/redaction/secret_index.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/redaction/secret_keys.h"
#include "policy-service/rules/compiled_policy.h"

namespace postern::policy {
namespace {

bool IsNumeral(absl::string_view word) {
  return std::ranges::all_of(word, absl::ascii_isdigit);
}

// In a table such as api_keys, a column with a generic name holds the secret.
bool IsSecretByName(const pg::Relation& relation, const pg::Column& column) {
  static constexpr absl::string_view kGenericNames[] = {"code", "digest", "key",
                                                        "val", "value"};
  return IsSecretKey(column.name()) ||
         (std::ranges::count(kGenericNames, column.name()) > 0 &&
          IsSecretKey(relation.name()));
}

absl::string_view StripParameterPrefix(absl::string_view name) {
  for (const char* prefix : {"_", "p_", "in_", "new_"})
    absl::ConsumePrefix(&name, prefix);
  return name;
}

// pgcrypto's arguments are passwords, keys and plaintext, and have no names.
bool IsCryptographic(const pg::Function& routine) {
  return routine.origin() == pg::ORIGIN_EXTENSION &&
         (absl::StrContains(routine.name(), "crypt") ||
          routine.name() == "hmac");
}

}  // namespace

SecretIndex::SecretIndex(const CompiledPolicy& policy) : policy_(policy) {
  for (const Entity& entity : policy.entities()) {
    if (entity.relation != nullptr) AddFieldRules(entity);
  }
  for (const auto& [provider, catalog] : policy.catalogs()) {
    for (const pg::Relation& relation : catalog.catalog().relations()) {
      for (const pg::Column& column : relation.columns()) {
        if (IsSecretByName(relation, column))
          AddColumn(catalog, relation, column.name());
      }
    }
    AddDerivedColumns(catalog);
    AddRoutines(catalog);
  }
  for (const auto& [relation, columns] : secret_columns_) {
    AddPrefilterWord(relation->name());
    for (const Entity* entity : policy.GetEntitiesForObject(*relation))
      AddPrefilterWord(entity->name);
  }
  for (const auto& [routine, indexes] : secret_parameters_) {
    AddPrefilterWord(routine->name());
    for (const Entity* entity : policy.GetEntitiesForObject(*routine))
      AddPrefilterWord(entity->name);
  }
}

const SecretIndex::NameSet& SecretIndex::GetSecretColumns(
    const pg::Relation& relation) const {
  static const auto& kEmpty = *new NameSet();
  const auto it = secret_columns_.find(&relation);
  return it == secret_columns_.end() ? kEmpty : it->second;
}

bool SecretIndex::IsSecretParameter(const pg::Function& routine,
                                    int index) const {
  const auto it = secret_parameters_.find(&routine);
  // Additional arguments are variadic or invalid.
  return it != secret_parameters_.end() &&
         (it->second.contains(index) || index >= routine.argument_oids_size());
}

bool SecretIndex::MayHoldSecret(absl::string_view arguments_json) const {
  if (prefilter_words_.contains("")) return true;
  std::string lowercase_word;
  absl::string_view previous_word;
  for (absl::string_view remaining = arguments_json; !remaining.empty();) {
    absl::string_view word = ConsumeWord(remaining);
    const absl::string_view prefix =
        arguments_json.substr(0, word.data() - arguments_json.data());
    // An escape sequence of SQL or of nested JSON could encode any name.
    if (absl::EndsWith(prefix, "\\\\")) return true;
    if (IsNumeral(word)) continue;
    if (absl::EndsWith(prefix, "\\")) word.remove_prefix(1);
    lowercase_word.assign(word.data(), word.size());
    absl::AsciiStrToLower(&lowercase_word);
    if (prefilter_words_.contains(lowercase_word) || IsSecretKey(word))
      return true;
    // A key such as "api-key".
    if (absl::EndsWith(prefix, "-") && previous_word.end() == &prefix.back() &&
        IsSecretKey(
            {previous_word.data(), previous_word.size() + 1 + word.size()}))
      return true;
    previous_word = word;
  }
  return false;
}

void SecretIndex::AddFieldRules(const Entity& entity) {
  for (const auto& [role, permissions] : entity.permissions) {
    for (const auto& [action, access] : permissions) {
      // A column that a role can read but not write is not hidden.
      if (!access.has_field_rule ||
          (action != Action::kRead && permissions.contains(Action::kRead)))
        continue;
      for (const Field& field : entity.fields) {
        if (access.Allows(field)) continue;
        protected_names_.insert(field.column->name());
        AddColumn(*entity.catalog, *entity.relation, field.column->name());
      }
    }
  }
  for (const Field& field : entity.fields) {
    if (IsSecretKey(field.name))
      AddColumn(*entity.catalog, *entity.relation, field.column->name());
  }
}

void SecretIndex::AddColumn(const CatalogIndex& catalog,
                            const pg::Relation& relation,
                            absl::string_view column) {
  if (!secret_columns_[&relation].insert(column).second) return;
  for (const auto oid : relation.children()) {
    if (const pg::Relation* child = catalog.FindRelationByOid(oid))
      AddColumn(catalog, *child, column);
  }
  for (const pg::Column& candidate : relation.columns()) {
    if (candidate.name() != column || candidate.is_computed()) continue;
    for (const pg::ColumnId& source : candidate.sources()) {
      if (const pg::Relation* base_relation =
              catalog.FindRelationByOid(source.relation_oid()))
        AddColumn(catalog, *base_relation, source.name());
    }
  }
}

void SecretIndex::AddDerivedColumns(const CatalogIndex& catalog) {
  const auto is_secret = [&](auto relation_oid, absl::string_view column) {
    const pg::Relation* relation = catalog.FindRelationByOid(relation_oid);
    return relation != nullptr && GetSecretColumns(*relation).contains(column);
  };
  for (bool is_changed = true; is_changed;) {
    is_changed = false;
    for (const pg::Relation& relation : catalog.catalog().relations()) {
      for (const pg::Column& column : relation.columns()) {
        const auto is_secret_source = [&](const pg::ColumnId& source) {
          return is_secret(source.relation_oid(), source.name());
        };
        const auto is_secret_in_child = [&](auto oid) {
          return is_secret(oid, column.name());
        };
        if (GetSecretColumns(relation).contains(column.name())) continue;
        // The sources of a computed view column include every column that the
        // view reads.
        if ((!column.is_computed() &&
             std::ranges::any_of(column.sources(), is_secret_source)) ||
            std::ranges::any_of(relation.children(), is_secret_in_child) ||
            HasSecretAttribute(catalog,
                               catalog.GetBaseType(column.type_oid()))) {
          AddColumn(catalog, relation, column.name());
          is_changed = true;
        }
      }
    }
  }
}

void SecretIndex::AddRoutines(const CatalogIndex& catalog) {
  for (const pg::Function& routine : catalog.catalog().functions()) {
    if (routine.origin() == pg::ORIGIN_BUILT_IN) continue;
    for (int i = 0; i < routine.argument_names_size(); ++i) {
      const std::string& name = routine.argument_names(i);
      if (IsSecretKey(name) || protected_names_.contains(name) ||
          protected_names_.contains(StripParameterPrefix(name)) ||
          HasSecretAttribute(catalog,
                             catalog.GetBaseType(routine.argument_oids(i))))
        secret_parameters_[&routine].insert(i);
    }
    // Any argument of set_password(text, text) could be the secret.
    if (!secret_parameters_.contains(&routine) &&
        (IsSecretKey(routine.name()) || IsCryptographic(routine))) {
      for (int i = 0; i < routine.argument_oids_size(); ++i)
        secret_parameters_[&routine].insert(i);
    }
  }
}

void SecretIndex::AddPrefilterWord(absl::string_view object_name) {
  absl::string_view word;
  while (IsNumeral(word) && !object_name.empty())
    word = ConsumeWord(object_name);
  prefilter_words_.insert(IsNumeral(word) ? "" : absl::AsciiStrToLower(word));
}

bool SecretIndex::HasSecretAttribute(const CatalogIndex& catalog,
                                     const pg::Type& type) const {
  if (type.element_oid() != 0)
    return HasSecretAttribute(catalog, catalog.GetBaseType(type.element_oid()));
  const pg::Relation* composite_relation =
      catalog.FindRelationByOid(type.relation_oid());
  return composite_relation != nullptr &&
         secret_columns_.contains(composite_relation);
}

}  // namespace postern::policy
