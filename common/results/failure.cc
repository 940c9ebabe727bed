#include "common/results/failure.h"

#include <string>

#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "absl/strings/string_view.h"

namespace postern {
namespace {

constexpr char kPayloadType[] = "postern.executor.v1.Failure";

}  // namespace

Failure MakeFailure(absl::string_view type, absl::string_view message) {
  return MakeFailure(type, message, message);
}

Failure MakeFailure(absl::string_view type, absl::string_view message,
                    absl::string_view log_message) {
  Failure failure;
  failure.set_type(std::string(type));
  failure.set_message(std::string(message));
  failure.set_log_message(std::string(log_message));
  return failure;
}

absl::Status ToStatus(const Failure& failure) {
  absl::Status status = absl::FailedPreconditionError(failure.log_message());
  const std::string bytes = failure.SerializeAsString();
  status.SetPayload(kPayloadType, absl::Cord(bytes));
  return status;
}

absl::Status MakeRefusal(absl::string_view type, absl::string_view message) {
  Failure failure = MakeFailure(type, message);
  failure.set_may_quote_arguments(true);
  return ToStatus(failure);
}

absl::Status SetFailureType(absl::string_view type,
                            const absl::Status& status) {
  if (status.ok()) return status;
  Failure failure = ToFailure(status);
  failure.set_type(std::string(type));
  return ToStatus(failure);
}

Failure ToFailure(const absl::Status& status) {
  Failure failure;
  const auto payload = status.GetPayload(kPayloadType);
  if (payload.has_value() && failure.ParseFromString(std::string(*payload))) {
    return failure;
  }
  failure = MakeFailure("UnexpectedError", status.message());
  failure.set_may_quote_arguments(true);
  return failure;
}

}  // namespace postern
