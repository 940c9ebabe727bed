#include "edge/mcp/batch_response_writer.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "common/json/json_placeholder.h"
#include "common/json/json_text.h"

namespace postern::edge {
namespace {

class BatchResponseWriter : public ResponseWriter {
 public:
  BatchResponseWriter(std::shared_ptr<ResponseWriter> parent_writer,
                      size_t message_count)
      : parent_writer_(std::move(parent_writer)),
        pending_count_(message_count) {}

  void Send(std::string message) override {
    parent_writer_->Send(std::move(message));
  }

  void Finish(Reply reply) override {
    if (!reply.message.empty()) messages_.push_back(std::move(reply.message));
    if (--pending_count_ > 0) return;
    if (messages_.empty()) return parent_writer_->Finish({.http_status = 202});
    const std::vector<absl::string_view> placeholders(messages_.size(),
                                                      kJsonPlaceholder);
    const std::vector<absl::string_view> values(messages_.begin(),
                                                messages_.end());
    std::string batch =
        SubstitutePlaceholders(ToJsonArray(placeholders), values);
    messages_.clear();
    parent_writer_->Finish({.message = std::move(batch)});
  }

  // The protocol version with batches has no elicitation and ignores
  // disconnects.
  void OnDisconnect(Task /*task*/) override {}

 private:
  const std::shared_ptr<ResponseWriter> parent_writer_;
  size_t pending_count_;
  std::vector<std::string> messages_;
};

}  // namespace

std::shared_ptr<ResponseWriter> MakeBatchResponseWriter(
    std::shared_ptr<ResponseWriter> parent_writer, size_t message_count) {
  return std::make_shared<BatchResponseWriter>(std::move(parent_writer),
                                               message_count);
}

}  // namespace postern::edge
