#ifndef POSTERN_EXECUTOR_SERVICE_CATALOG_CATALOG_STEP_H_
#define POSTERN_EXECUTOR_SERVICE_CATALOG_CATALOG_STEP_H_

#include <postgresql/libpq-fe.h>

#include <cstdint>
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "proto/executor/v1/catalog.pb.h"

namespace postern::executor {

// Reads the columns of one row from left to right.
class CatalogRow {
 public:
  CatalogRow(const PGresult* result, int row)
      : result_(result), row_index_(row) {}

  const char* ReadText() {
    return PQgetvalue(result_, row_index_, column_index_++);
  }
  bool ReadBool() { return ReadText()[0] == 't'; }
  uint32_t ReadUint32() { return std::strtoul(ReadText(), nullptr, 10); }
  int64_t ReadInt64() { return std::strtoll(ReadText(), nullptr, 10); }

  // Reads a column that the query joined with `separator`, and splits it.
  std::vector<std::string> ReadList(char separator) {
    const absl::string_view text = ReadText();
    if (text.empty()) return {};
    return absl::StrSplit(text, separator);
  }

  // Reads four columns: schema, name, OID and extension membership. Sets the
  // schema, name and origin of `object`, and returns the OID.
  template <typename Object>
  uint32_t ReadIdentity(Object& object) {
    constexpr uint32_t kFirstUserOid = 16384;
    object.set_schema(ReadText());
    object.set_name(ReadText());
    const uint32_t oid = ReadUint32();
    const bool is_in_extension = ReadBool();
    const v1::Origin origin =
        is_in_extension ? v1::ORIGIN_EXTENSION : v1::ORIGIN_USER;
    object.set_origin(oid < kFirstUserOid ? v1::ORIGIN_BUILT_IN : origin);
    return oid;
  }

 private:
  const PGresult* result_;
  int row_index_;
  int column_index_ = 0;
};

// The catalog under construction and its lookup indexes.
struct CatalogTarget {
  v1::Catalog& catalog;
  absl::flat_hash_map<uint32_t, v1::Relation*>& relations;
  absl::flat_hash_map<std::pair<uint32_t, int>, v1::Column*>& columns;
  v1::Relation placeholder_relation;

  v1::Relation& GetRelation(uint32_t oid) {
    const auto it = relations.find(oid);
    return it == relations.end() ? placeholder_relation : *it->second;
  }

  // Returns null for a column that the catalog omits.
  v1::Column* FindColumn(uint32_t relation_oid, int column_number) const {
    const auto it = columns.find({relation_oid, column_number});
    return it == columns.end() ? nullptr : it->second;
  }
};

// One query on the system tables, and an optional callback for each result row.
struct CatalogStep {
  std::string sql;
  void (*read_row)(CatalogRow& row, CatalogTarget& target);
};

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_CATALOG_CATALOG_STEP_H_
