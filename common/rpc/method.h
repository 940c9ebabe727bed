#ifndef POSTERN_COMMON_RPC_METHOD_H_
#define POSTERN_COMMON_RPC_METHOD_H_

#include <cstdint>

namespace postern::rpc {

// The identity of an RPC client or server. The values are bit flags.
enum ServiceIdentity : uint8_t {
  kEdge = 1,
  kPolicy = 2,
  kExecutor = 4,
  kAudit = 8,
  kOperator = 16
};

// Returns the DNS name in the certificate of `identity`.
constexpr const char* GetCertificateName(ServiceIdentity identity) {
  switch (identity) {
    case kEdge:
      return "postern-edge";
    case kPolicy:
      return "postern-policy";
    case kExecutor:
      return "postern-executor";
    case kAudit:
      return "postern-audit";
    default:
      return "postern-operator";
  }
}

struct MethodBinding;

// A method of a service in proto/. methods.h declares the instances.
struct Method {
  const MethodBinding* binding;
  ServiceIdentity service;
  // A bitmask of the ServiceIdentity values that may call the method.
  int allowed_callers;
  // Whether a call that may have run can be retried.
  bool is_idempotent = false;
};

// A unary method with its request and response types.
template <typename Request, typename Response>
struct UnaryMethod : Method {};

// A batch stream method (see batch.proto) with the types of one item.
template <typename Call, typename Result>
struct BatchMethod : Method {};

}  // namespace postern::rpc

#endif  // POSTERN_COMMON_RPC_METHOD_H_
