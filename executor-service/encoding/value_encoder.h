#ifndef POSTERN_EXECUTOR_SERVICE_ENCODING_VALUE_ENCODER_H_
#define POSTERN_EXECUTOR_SERVICE_ENCODING_VALUE_ENCODER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "absl/strings/string_view.h"
#include "proto/executor/v1/catalog.pb.h"

namespace postern::executor {

// Converts PostgreSQL's text output for one type into the JSON that to_jsonb
// would return, except that bytea is base64 and a number that a double cannot
// represent is a string, also inside a JSON value.
class ValueEncoder {
 public:
  void AppendJson(absl::string_view text, std::string& output) const;

  // Returns true if the text representation is insufficient, as for an
  // anonymous record or a type with its own cast to JSON. The server must then
  // apply to_jsonb.
  bool needs_server_encoding() const { return kind_ == Kind::kServerEncoded; }
  // Returns true if server-side encoding is needed only because DateStyle is
  // not ISO. The text then still matches psql's output.
  bool has_local_date_format() const { return has_local_date_format_; }

 private:
  friend class ValueEncoders;

  enum class Kind : uint8_t {
    kString,
    kBool,
    kSmallInteger,
    kBigInteger,
    kFloat,
    kNumeric,
    kJson,
    kTimestamp,
    kTimestampWithZone,
    kBytes,
    kArray,
    kVector,
    kComposite,
    kServerEncoded,
  };

  struct ChildEncoder {
    std::string key;  // For a composite's field: "name":
    const ValueEncoder* encoder;
  };

  void AppendArray(absl::string_view text, std::string& output) const;
  void AppendComposite(absl::string_view text, std::string& output) const;

  Kind kind_ = Kind::kString;
  bool has_local_date_format_ = false;
  char delimiter_ = ',';
  std::vector<ChildEncoder>
      children_;  // An array's element, or a composite's fields.
};

// The encoders for all the types of a catalog. Immutable.
class ValueEncoders {
 public:
  explicit ValueEncoders(const v1::Catalog& catalog);

  // Returns the encoder for type `oid`. A type missing from the catalog
  // requires server-side encoding.
  const ValueEncoder& GetEncoder(uint32_t oid) const;

 private:
  struct TypeIndex;

  const ValueEncoder& BuildEncoder(uint32_t oid, const TypeIndex& index);

  absl::node_hash_map<uint32_t, ValueEncoder> encoders_;
  ValueEncoder fallback_encoder_;
};

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_ENCODING_VALUE_ENCODER_H_
