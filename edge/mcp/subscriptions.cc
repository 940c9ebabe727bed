#include "edge/mcp/subscriptions.h"

#include <memory>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "common/json/json.h"
#include "common/json/json_text.h"
#include "edge/mcp/json_rpc.h"
#include "edge/mcp/protocol.h"
#include "edge/mcp/response_writer.h"

namespace postern::edge {
namespace {

// Adds the subscription `id`, unless it is empty, to `object` and returns the
// object's JSON.
std::string FinishWithSubscriptionId(const std::string& id,
                                     JsonObjectWriter& object) {
  if (!id.empty()) {
    object.AddRaw("_meta",
                  JsonObjectWriter()
                      .AddRaw("io.modelcontextprotocol/subscriptionId", id)
                      .Finish());
  }
  return object.Finish();
}

}  // namespace

void Subscriptions::Listen(const Request& request,
                           const std::shared_ptr<ResponseWriter>& writer) {
  const bool is_subscribed_to_tools =
      GetMemberOrNull(GetMemberOrNull(request.params, "notifications"),
                      "toolsListChanged") == true;
  JsonObjectWriter notifications;
  if (is_subscribed_to_tools) notifications.AddBool("toolsListChanged", true);
  JsonObjectWriter params;
  params.AddRaw("notifications", notifications.Finish());
  writer->Send(
      BuildNotificationMessage("notifications/subscriptions/acknowledged",
                               FinishWithSubscriptionId(request.id, params)));
  AddListener(request.session_id.has_value()
                  ? "stdio " + request.id
                  : absl::StrCat("http ", ++last_listener_id_),
              {writer, request.id, is_subscribed_to_tools});
}

void Subscriptions::AddStream(const std::string& session_id,
                              const std::shared_ptr<ResponseWriter>& writer) {
  AddListener("session " + session_id, {writer});
}

void Subscriptions::Cancel(const std::string& id) {
  CloseListener("stdio " + id);
}

void Subscriptions::NotifyToolsChanged() const {
  // Iterates over a copy: Send() can detect a disconnect and erase the
  // listener.
  for (const auto& [key, listener] :
       absl::flat_hash_map<std::string, Listener>(listeners_)) {
    if (!listener.is_subscribed_to_tools) continue;
    JsonObjectWriter params;
    listener.writer->Send(BuildNotificationMessage(
        "notifications/tools/list_changed",
        FinishWithSubscriptionId(listener.id, params)));
  }
}

void Subscriptions::CloseAllListeners() {
  for (const auto& [key, listener] : std::exchange(listeners_, {})) {
    if (key.starts_with("stdio "))
      listener.writer->Send(BuildCancellationMessage(listener.id));
    Reply reply;
    if (!listener.id.empty()) {
      JsonObjectWriter result;
      result.AddString("resultType", "complete");
      reply.message = BuildResultMessage(
          listener.id, FinishWithSubscriptionId(listener.id, result));
    }
    listener.writer->Finish(std::move(reply));
  }
}

void Subscriptions::AddListener(const std::string& key, Listener listener) {
  CloseListener(key);
  const std::shared_ptr<ResponseWriter> writer = listener.writer;
  listeners_[key] = std::move(listener);
  writer->OnDisconnect([this, key] { listeners_.erase(key); });
}

void Subscriptions::CloseListener(const std::string& key) {
  if (const auto node = listeners_.extract(key); !node.empty())
    node.mapped().writer->Finish({});
}

}  // namespace postern::edge
