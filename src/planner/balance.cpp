// Minimises the sum over links of exp(sharpness * busy time), a smooth stand-in for the longest busy time. Its
// gradient is a set of prices, and so gives a bound too.
#include <algorithm>
#include <cmath>

#include "planner/relaxation.hpp"

namespace tutti::planner {
namespace {

class Balancer {
 public:
  Balancer(const Problem& problem, Routing& routing)
      : problem_(problem),
        network_(problem.network),
        routing_(routing),
        router_(problem),
        loads_(loads_of(problem, routing)),
        prices_(network_.links()),
        change_(network_.links()) {}

  [[nodiscard]] double time() const { return network_.time(loads_); }
  [[nodiscard]] const Prices& prices() const { return prices_; }

  /// A link that is idle for 1 / `sharpness` of the time costs 1 / e of the busiest one.
  void set_sharpness(double sharpness) {
    peak_ = time();
    sharpness_ = sharpness / peak_;
    for (int link = 0; link < network_.links(); ++link) reprice(link);
  }

  /// The links' busy times, averaged by price. It meets the bound when each demand is on its cheapest routes.
  [[nodiscard]] double priced_time() const {
    double paid = 0;
    double worth = 0;
    for (int link = 0; link < network_.links(); ++link) {
      paid += prices_[link] * loads_[link];
      worth += prices_[link] * network_.capacity(link);
    }
    return paid / worth;
  }

  void sweep() {
    double paid = 0;
    double carried = 0;
    for (int link = 0; link < network_.links(); ++link) {
      paid += prices_[link] * loads_[link];
      carried += loads_[link];
    }
    const double toll = 1e-4 * paid / carried;
    for (std::size_t index = 0; index < problem_.demands.size(); ++index) {
      const Demand& demand = problem_.demands[index];
      if (index == 0 || demand.source != problem_.demands[index - 1].source) router_.set_prices(prices_, toll);
      if (demand.blocks > 0) improve(demand, routing_.strands[index]);
    }
  }

 private:
  void reprice(int link) {
    const double capacity = network_.capacity(link);
    prices_[link] = std::exp(std::clamp(sharpness_ * (loads_[link] / capacity - peak_), -100.0, 100.0)) / capacity;
  }

  void improve(const Demand& demand, Strands& strands) {
    add_pieces(strands, router_.cheapest(demand), 0);
    if (strands.size() == 1) return;
    std::vector<double> costs;
    for (const Strand& strand : strands) costs.push_back(price_of(network_, strand.hops, prices_));
    Strand& cheapest = strands[std::min_element(costs.begin(), costs.end()) - costs.begin()];
    for (Strand& strand : strands) {
      if (&strand != &cheapest && strand.pieces > 0) shift(demand.blocks, strand, cheapest);
    }
    drop_empty(strands);
  }

  /// One Newton step, cut short where it would take a link far from the point at which it was priced.
  void shift(double blocks, Strand& from, Strand& to) {
    changed_.clear();
    for (const Strand* strand : {&from, &to}) {
      for (const HopId hop : strand->hops) {
        for (const Share& share : network_.shares(hop)) {
          change_[share.link] += (strand == &to ? blocks : -blocks) * share.fraction;
          changed_.push_back({share.link, 0});
        }
      }
    }
    for (Share& entry : changed_) std::swap(entry.fraction, change_[entry.link]);
    std::erase_if(changed_, [](const Share& entry) { return entry.fraction == 0; });

    double slope = 0;
    double curvature = 0;
    double steepest = 0;
    for (const auto& [link, change] : changed_) {
      const double rate = sharpness_ * change / network_.capacity(link);
      slope += prices_[link] * change;
      curvature += prices_[link] * change * rate;
      steepest = std::max(steepest, rate);
    }
    if (slope >= 0) return;
    const double moved = std::min({from.pieces, -slope / curvature, 1 / steepest});
    from.pieces -= moved;
    to.pieces += moved;
    for (const auto& [link, change] : changed_) {
      loads_[link] += moved * change;
      reprice(link);
    }
  }

  const Problem& problem_;
  const Network& network_;
  Routing& routing_;
  Router router_;
  std::vector<double> loads_;
  Prices prices_;
  double peak_ = 0;
  double sharpness_ = 0;
  std::vector<double> change_;  // All zero between calls.
  std::vector<Share> changed_;
};

}  // namespace

void balance(Search& search, Routing& routing, int sweeps) {
  Balancer balancer(search.problem(), routing);
  double sharpness = 4;
  for (; sweeps > 0 && search.has_time(relaxation_time); --sweeps) {
    balancer.set_sharpness(sharpness);
    balancer.sweep();
    const double bound = search.offer_prices(balancer.prices());
    if (search.within(balancer.time(), search.limits().gap * relaxation_gap)) return;
    // Sharpen once most of the gap is due to the smoothing, not to demands on dear routes.
    const double priced = balancer.priced_time();
    if (priced - bound < balancer.time() - priced) sharpness *= 1.3;
  }
}

}  // namespace tutti::planner
