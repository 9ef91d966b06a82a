// What `tutti bench` finds, and the three ways to show it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "schedule/call.hpp"

namespace tutti::cli {

struct Metric {
  std::string_view name;
  /// In microseconds, where less is better. Otherwise in percent.
  bool is_time;

  [[nodiscard]] std::string_view unit() const { return is_time ? "us" : "%"; }
};

/// One metric on both sides.
struct Figure {
  double tutti = 0;
  double host = 0;
  double speedup = 0;  ///< Of a time only.
};

struct Point {
  Collective collective;
  Type type;
  std::uint64_t bytes;
  std::vector<Figure> figures;  ///< By metric.
};

struct Results {
  std::string mpi, library, processor;
  int ranks = 0, nodes = 0;
  Form form = Form::blocking;
  std::optional<double> noise_ms;
  bool computes = false;
  std::map<std::string, std::string> settings;
  std::vector<Metric> metrics;
  std::vector<Point> points;

  /// As in "Tutti beside Open MPI v4.1.4, 2 ranks on 1 node".
  [[nodiscard]] std::string title() const;
  [[nodiscard]] std::string name_of(const Point& point) const;
  /// The geometric mean over the points.
  [[nodiscard]] double mean_speedup(std::size_t metric) const;
};

/// The table, in the pieces in which it becomes known. A row's label is printed before its point is measured.
std::string table_head(const Results& results);
std::string row_label(const Results& results, std::size_t point);
std::string row_figures(const Results& results, std::size_t point);
std::string table_foot(const Results& results);

std::string to_json(const Results& results);
std::string to_svg(const Results& results);

}  // namespace tutti::cli
