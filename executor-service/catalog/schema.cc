#include "executor-service/catalog/schema.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/quoted_text.h"

namespace postern::executor {

namespace {

// Joins the first `schema_count` schemas of the catalog's search path.
std::string FormatSearchPath(const v1::Catalog& catalog, int schema_count) {
  std::string path;
  for (int i = 0; i < schema_count; ++i) {
    // An implicit pg_catalog is searched first without becoming the current
    // schema.
    if (i == 0 && catalog.search_path(i) == "pg_catalog") continue;
    absl::StrAppend(&path, QuoteIdentifier(catalog.search_path(i)), ",");
  }
  return path + "pg_temp";  // An implicit pg_temp would be searched first.
}

}  // namespace

Schema::Schema(v1::Catalog catalog)
    : catalog_(std::move(catalog)),
      encoders_(catalog_),
      login_search_path_(
          FormatSearchPath(catalog_, catalog_.login_path_size())),
      extended_search_path_(
          FormatSearchPath(catalog_, catalog_.search_path_size())) {
  for (const v1::Relation& relation : catalog_.relations()) {
    relations_by_name_[{relation.schema(), relation.name()}] = &relation;
    relations_by_oid_[relation.oid()] = &relation;
  }
}

uint64_t Schema::ComputeTriggerChecksum(absl::Span<const uint32_t> oids) const {
  uint64_t checksum = 0;
  for (const uint32_t oid : oids) {
    if (const v1::Relation* relation = FindRelation(oid))
      checksum += relation->trigger_checksum();
  }
  return checksum;
}

uint32_t Schema::ClampTimeout(uint32_t timeout_ms) const {
  const uint32_t login_timeout_ms = catalog_.session().statement_timeout_ms();
  return login_timeout_ms == 0 ? timeout_ms
                               : std::min(timeout_ms, login_timeout_ms);
}

const v1::Relation* Schema::FindRelation(uint32_t oid) const {
  const auto it = relations_by_oid_.find(oid);
  return it == relations_by_oid_.end() ? nullptr : it->second;
}

const v1::Relation* Schema::FindRelation(absl::string_view schema,
                                         absl::string_view name) const {
  const auto it = relations_by_name_.find({schema, name});
  return it == relations_by_name_.end() ? nullptr : it->second;
}

}  // namespace postern::executor
