#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <numeric>
#include <vector>

#include "weft/embedding/optimizers.hpp"

namespace weft::test {

/// The optimizers in one process, in doubles, straight from their papers' and DGL's formulas.
class PlainTable {
 public:
  PlainTable(const std::vector<float>& start, int dim, const Optimizer& optimizer)
      : weights(start.begin(), start.end()),
        dim_(static_cast<std::size_t>(dim)),
        optimizer_(optimizer),
        squares_(start.size()),
        means_(start.size()) {}

  void add(std::int64_t id, const float* gradient, double factor = 1) {
    Row& row = rows_.try_emplace(static_cast<std::size_t>(id), Row{std::vector<double>(dim_)})
                   .first->second;
    for (std::size_t column = 0; column < dim_; ++column)
      row.sum[column] += factor * gradient[column];
    ++row.count;
  }

  void step() {
    ++steps_;
    for (const auto& entry : rows_) {
      ++row_steps_[entry.first];
      for (std::size_t column = 0; column < dim_; ++column) {
        const std::size_t at = entry.first * dim_ + column;
        weights[at] -= std::visit([&](const auto& rule) { return change(rule, entry.second, at); },
                                  optimizer_);
      }
    }
    rows_.clear();
  }

  std::vector<double> weights;

 private:
  struct Row {
    std::vector<double> sum;
    double count = 0;
  };

  [[nodiscard]] double gradient_of(const Row& row, std::size_t at, bool average = false) const {
    return row.sum[at % dim_] / (average ? row.count : 1);
  }

  [[nodiscard]] double change(const Sgd& rule, const Row& row, std::size_t at) const {
    return rule.rate * (gradient_of(row, at) + rule.weight_decay * weights[at]);
  }

  double change(const RowwiseAdagrad& rule, const Row& row, std::size_t at) {
    squares_[at] += std::inner_product(row.sum.begin(), row.sum.end(), row.sum.begin(), 0.0) /
                    static_cast<double>(dim_);
    return rule.rate * (gradient_of(row, at) / (std::sqrt(squares_[at]) + rule.epsilon) +
                        rule.weight_decay * weights[at]);
  }

  double change(const Adagrad& rule, const Row& row, std::size_t at) {
    const double gradient = gradient_of(row, at, rule.average) + rule.weight_decay * weights[at];
    squares_[at] += gradient * gradient;
    const double root = rule.epsilon_under_root ? std::sqrt(squares_[at] + rule.epsilon)
                                                : std::sqrt(squares_[at]) + rule.epsilon;
    return rule.rate / (1 + (steps_ - 1) * rule.rate_decay) * gradient / root;
  }

  double change(const Adam& rule, const Row& row, std::size_t at) {
    const double gradient = gradient_of(row, at, rule.average);
    means_[at] = rule.beta1 * means_[at] + (1 - rule.beta1) * gradient;
    squares_[at] = rule.beta2 * squares_[at] + (1 - rule.beta2) * gradient * gradient;
    const double count = rule.count_by_row ? row_steps_[at / dim_] : steps_;
    const double first = 1 - std::pow(rule.beta1, count);
    const double second = 1 - std::pow(rule.beta2, count);
    const double decay = rule.rate * rule.weight_decay * weights[at];
    if (rule.count_by_row)
      return decay +
             rule.rate * (means_[at] / first) / (std::sqrt(squares_[at] / second) + rule.epsilon);
    return decay + rule.rate * std::sqrt(second) / first * means_[at] /
                       (std::sqrt(squares_[at]) + rule.epsilon);
  }

  std::size_t dim_;
  Optimizer optimizer_;
  std::vector<double> squares_;
  std::vector<double> means_;
  std::map<std::size_t, Row> rows_;
  std::map<std::size_t, double> row_steps_;
  double steps_ = 0;
};

}  // namespace weft::test
