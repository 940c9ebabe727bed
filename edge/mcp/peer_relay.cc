#include "edge/mcp/peer_relay.h"

#include <cstddef>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "common/rpc/methods.h"

namespace postern::edge {
namespace {

constexpr absl::Duration kRelayTimeout = absl::Seconds(5);
// Bounds memory use when a client sends many messages that match no call.
constexpr int kMaxInFlightRelays = 1024;
constexpr size_t kMaxIdBytes = 1024;

}  // namespace

PeerRelay::PeerRelay(rpc::Dialer& dialer,
                     const std::vector<std::string>& addresses,
                     ToolCallDispatcher& tool_calls)
    : dialer_(dialer),
      tool_calls_(tool_calls),
      discovery_(dialer.loop(), addresses),
      server_(dialer.loop()) {
  server_.Handle(v1::kRelay, [this](const v1::RelayRequest& message,
                                    const rpc::Responder& responder) {
    DeliverLocally(message);
    responder.Send(v1::RelayResponse());
  });
}

void PeerRelay::RelayApprovalResponse(const std::string& session_id,
                                      const std::string& id,
                                      ApprovalResponse response) {
  v1::RelayAction action = v1::RELAY_ACTION_CANCEL_PROMPT;
  if (response == ApprovalResponse::kApproved)
    action = v1::RELAY_ACTION_APPROVE;
  if (response == ApprovalResponse::kDeclined)
    action = v1::RELAY_ACTION_DECLINE;
  DeliverMessage(session_id, id, action);
}

void PeerRelay::DeliverMessage(const std::string& session_id,
                               const std::string& id, v1::RelayAction action) {
  v1::RelayRequest message;
  message.set_session_id(session_id);
  message.set_message_id(id);
  message.set_action(action);
  if (DeliverLocally(message) || in_flight_relay_count_ > kMaxInFlightRelays ||
      id.size() > kMaxIdBytes)
    return;
  for (const std::string& peer : discovery_.replicas()) {
    ++in_flight_relay_count_;
    dialer_.Call({peer}, v1::kRelay, message, kRelayTimeout,
                 [this](const auto&) { --in_flight_relay_count_; });
  }
}

bool PeerRelay::DeliverLocally(const v1::RelayRequest& message) {
  if (message.action() == v1::RELAY_ACTION_CANCEL_CALL)
    return tool_calls_.Cancel(message.session_id(), message.message_id());
  ApprovalResponse response = ApprovalResponse::kCancelled;
  if (message.action() == v1::RELAY_ACTION_APPROVE)
    response = ApprovalResponse::kApproved;
  if (message.action() == v1::RELAY_ACTION_DECLINE)
    response = ApprovalResponse::kDeclined;
  return tool_calls_.OnApprovalResponse(message.session_id(),
                                        message.message_id(), response);
}

}  // namespace postern::edge
