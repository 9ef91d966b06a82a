#include "tutti/ucx.hpp"

#include <fmt/format.h>

#include <chrono>
#include <cstring>

#include "communicator/census.hpp"
#include "transport/link.hpp"
#include "tutti/error.hpp"

namespace tutti {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kFirstContact(60);

class UcxFabric final : public Fabric {
 public:
  UcxFabric(Rank rank, int size, const Allgather& allgather) : rank_(rank), size_(size), allgather_(&allgather) {}

  /// From here on the engine looks for faults, and calls may come from its helper, which must not see an exception.
  void end_start_up() { allgather_ = nullptr; }

  [[nodiscard]] Rank rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }
  [[nodiscard]] bool is_thread_safe() const override { return true; }

  void allgather(const void* own, void* all, std::size_t bytes) override {
    const std::vector<std::string> parts = exchange({static_cast<const char*>(own), bytes});
    for (Rank rank = 0; rank < size_; ++rank) {
      if (parts[rank].size() != bytes)
        throw Error(
            Error::Kind::disagreement,
            fmt::format("at start-up rank {} gave {} bytes and rank {} gave {}; is their Tutti the same version?", rank,
                        parts[rank].size(), rank_, bytes));
      std::memcpy(static_cast<char*>(all) + rank * bytes, parts[rank].data(), bytes);
    }
    last_news_ = Clock::now();
  }

  void connect() override {
    std::string problem;
    try {
      link_ = open_ucx(rank_);
    } catch (const Error& error) {
      problem = error.what();
    }
    if (const auto first = first_problem(*this, problem))
      throw Error(Error::Kind::system,
                  fmt::format("this job spans hosts, which needs UCX, but on rank {} {}", first->first, first->second));
    link_->learn(exchange(link_->address()));
  }

  void send(Rank to, int tag, const void* data, std::size_t bytes, void* cookie) override {
    partner_ = to;
    link_->send(to, tag, data, bytes, cookie);
  }
  void receive(Rank from, int tag, void* data, std::size_t bytes, void* cookie) override {
    partner_ = from;
    link_->receive(from, tag, data, bytes, cookie);
  }
  void cancel(void* cookie) override { link_->cancel(cookie); }
  void poll(std::vector<void*>& completed) override {
    const std::size_t before = completed.size();
    link_->poll(completed);
    if (allgather_ == nullptr) return;
    if (completed.size() > before) last_news_ = Clock::now();
    const char* loss = link_->loss_of(partner_);
    if (loss != nullptr || Clock::now() - last_news_ > kFirstContact)
      throw Error(Error::Kind::peer,
                  fmt::format("rank {} cannot reach rank {} through UCX ({}); set UCX_NET_DEVICES to a device that "
                              "joins the hosts",
                              rank_, partner_, loss != nullptr ? loss : "no answer"));
  }
  bool has_lost(Rank rank) override { return link_->loss_of(rank) != nullptr; }
  void progress() override {}  // The program has no messages here.

 private:
  std::vector<std::string> exchange(const std::string& own) {
    std::vector<std::string> parts = (*allgather_)(own);
    if (std::ssize(parts) != size_ || parts[rank_] != own)
      throw Error(Error::Kind::argument,
                  fmt::format("the allgather must return {} parts, with this rank's own at index {}", size_, rank_));
    return parts;
  }

  Rank rank_;
  int size_;
  const Allgather* allgather_;
  std::unique_ptr<Link> link_;
  Rank partner_ = 0;  // During start-up a rank talks to one other.
  Clock::time_point last_news_;
};

}  // namespace

Communicator from_allgather(Rank rank, int size, const Allgather& allgather, const SettingValues& settings) {
  if (rank < 0 || rank >= size)
    throw Error(Error::Kind::argument, fmt::format("there is no rank {} in a job of {} ranks", rank, size));
  const auto fabric = std::make_shared<UcxFabric>(rank, size, allgather);
  Communicator communicator(fabric, settings);
  fabric->end_start_up();
  return communicator;
}

}  // namespace tutti
