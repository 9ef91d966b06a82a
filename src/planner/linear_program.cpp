// Minimise T, where each demand's routes carry all of it and no link is busy for longer than T. Routes enter as
// columns when the duals, as prices, make them cheaper than those in use.
#include <ClpSimplex.hpp>

#include <algorithm>

#include "planner/relaxation.hpp"

namespace tutti::planner {
namespace {

/// Work is simplex iterations times rows. Unlike seconds, it is the same in every run.
constexpr double work_for_last_digits = 3e6;

class RouteProgram {
 public:
  RouteProgram(Search& search, const Routing& start)
      : search_(search),
        problem_(search.problem()),
        network_(problem_.network),
        router_(problem_),
        scale_(search.bound()),
        pool_(start.strands) {
    model_.setLogLevel(0);
    model_.scaling(0);
    model_.setPerturbation(50);
    model_.setPrimalTolerance(1e-9);
    model_.setDualTolerance(1e-9);
    model_.resize(demand_row(pool_.size()), 0);
    for (int link = 0; link < network_.links(); ++link) {
      model_.setRowBounds(link, -COIN_DBL_MAX, 0);
      rows_.push_back(link);
      elements_.push_back(-1);
    }
    end_column(1);
    for (std::size_t demand = 0; demand < pool_.size(); ++demand) {
      model_.setRowBounds(demand_row(demand), 1, 1);
      for (std::size_t strand = 0; strand < pool_[demand].size(); ++strand) add_column(demand, strand);
    }
  }

  [[nodiscard]] double work() const { return work_; }
  [[nodiscard]] double time() const { return model_.getColSolution()[0] * scale_; }

  /// Whether it reached the optimum over the present columns.
  bool solve() {
    if (!search_.has_time(relaxation_time)) return false;
    const std::vector<double> lower(costs_.size(), 0);
    const std::vector<double> upper(costs_.size(), COIN_DBL_MAX);
    model_.addColumns(static_cast<int>(costs_.size()), lower.data(), upper.data(), costs_.data(), starts_.data(),
                      rows_.data(), elements_.data());
    starts_ = {0};
    rows_.clear();
    elements_.clear();
    costs_.clear();
    // Short runs let progress be reported and the time limit be kept.
    model_.setMaximumIterations(2000);
    do {
      model_.primal();
      work_ += static_cast<double>(model_.numberIterations()) * model_.numberRows();
    } while (model_.isIterationLimitReached() && search_.has_time(relaxation_time));
    return model_.isProvenOptimal();
  }

  [[nodiscard]] Prices prices(double floor = 0) const {
    Prices prices(network_.links());
    for (int link = 0; link < network_.links(); ++link) {
      prices[link] = std::max(floor, -model_.getRowPrice()[link]) / (network_.capacity(link) * scale_);
    }
    return prices;
  }

  /// Whether any route would lower the objective. Most links have no price, and a route that is cheap only for using a
  /// thin one of those gains next to nothing. So the first search gives each link a small price by its thinness.
  bool add_cheaper_routes() { return add_routes(prices(1e-3 / network_.links())) || add_routes(prices()); }

  /// From here on, T stays and the hops that the average block takes are minimised. The program must be solved.
  void minimise_hops() {
    double blocks = 0;
    for (const Demand& demand : problem_.demands) blocks += demand.blocks;
    toll_ = static_cast<double>(pool_.size()) / blocks;
    model_.setColumnUpper(0, time() / scale_ * (1 + precision / 100));
    model_.setObjectiveCoefficient(0, 0);
    for (int column = 1; column < model_.numberColumns(); ++column) {
      const auto [demand, strand] = columns_[column - 1];
      model_.setObjectiveCoefficient(column, objective(demand, pool_[demand][strand].hops));
    }
  }

  [[nodiscard]] Routing routing() const {
    Routing result{1, std::vector<Strands>(pool_.size())};
    for (int column = 1; column < model_.numberColumns(); ++column) {
      const auto [demand, strand] = columns_[column - 1];
      const double fraction = model_.getColSolution()[column];
      if (fraction > precision / 100) result.strands[demand].push_back({pool_[demand][strand].hops, fraction});
    }
    return result;
  }

 private:
  [[nodiscard]] int demand_row(std::size_t demand) const { return network_.links() + static_cast<int>(demand); }

  [[nodiscard]] double objective(std::size_t demand, const Hops& hops) const {
    return toll_ * problem_.demands[demand].blocks * static_cast<double>(hops.size());
  }

  bool add_routes(const Prices& search_prices) {
    const Prices link_prices = prices();
    const double dearest = *std::max_element(link_prices.begin(), link_prices.end());
    router_.set_prices(search_prices, toll_ + dearest * 1e-10);
    for (std::size_t index = 0; index < pool_.size(); ++index) {
      const Demand& demand = problem_.demands[index];
      const Hops hops = router_.cheapest(demand);
      const double cost = demand.blocks * price_of(network_, hops, link_prices) + objective(index, hops);
      if (cost > model_.getRowPrice()[demand_row(index)] - 1e-9) continue;
      const std::size_t known = pool_[index].size();
      if (add_pieces(pool_[index], hops, 0) == known) add_column(index, known);
    }
    return !costs_.empty();
  }

  void add_column(std::size_t demand, std::size_t strand) {
    const Hops& hops = pool_[demand][strand].hops;
    std::vector<double> loads(network_.links());
    network_.add_load(hops, problem_.demands[demand].blocks, loads);
    for (int link = 0; link < network_.links(); ++link) {
      if (loads[link] == 0) continue;
      rows_.push_back(link);
      elements_.push_back(loads[link] / (network_.capacity(link) * scale_));
    }
    rows_.push_back(demand_row(demand));
    elements_.push_back(1);
    end_column(objective(demand, hops));
    columns_.emplace_back(demand, strand);
  }

  void end_column(double cost) {
    starts_.push_back(static_cast<CoinBigIndex>(rows_.size()));
    costs_.push_back(cost);
  }

  Search& search_;
  const Problem& problem_;
  const Network& network_;
  Router router_;
  double scale_;  // The time that T = 1 stands for.
  double toll_ = 0;
  double work_ = 0;
  std::vector<Strands> pool_;
  std::vector<std::pair<std::size_t, std::size_t>> columns_;  // Places in the pool, from column 1 on. Column 0 is T.
  ClpSimplex model_;

  // Columns that wait for the next solve.
  std::vector<CoinBigIndex> starts_{0};
  std::vector<int> rows_;
  std::vector<double> elements_;
  std::vector<double> costs_;
};

}  // namespace

void solve_linear_program(Search& search, Routing& routing) {
  RouteProgram program(search, routing);
  do {
    if (!program.solve()) return;
    routing = program.routing();
    search.offer_prices(program.prices());
    const double gap = program.work() < work_for_last_digits ? 0 : search.limits().gap * relaxation_gap;
    if (search.within(program.time(), gap)) break;
  } while (program.add_cheaper_routes());

  if (search.problem().uses_trees()) return;
  const double enough = program.work() + work_for_last_digits;
  program.minimise_hops();
  do {
    if (!program.solve()) return;
    routing = program.routing();
  } while (program.work() < enough && program.add_cheaper_routes());
}

}  // namespace tutti::planner
