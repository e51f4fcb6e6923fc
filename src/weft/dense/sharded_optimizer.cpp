#include "weft/dense/sharded_optimizer.hpp"

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/kernels/profile_region.hpp"
#include "weft/core/detail/text/join.hpp"
#include "weft/core/random.hpp"
#include "weft/dense/detail/model_checks.hpp"
#include "weft/dense/detail/optimizer_shard.hpp"
#include "weft/dense/detail/rule_calls.hpp"
#include "weft/numeric/detail/exact/accumulator.hpp"
#include "weft/numeric/detail/sparse/sum_kernels.hpp"
#include "weft/state/detail/boxes.hpp"

namespace weft {
namespace {

using detail::RecordedSetting;
using detail::RuleCalls;

/// A step's ranks agree on all that they must in one sum of integers.
namespace tally {
constexpr std::size_t failures = 0;
constexpr std::size_t not_finite = 1;
constexpr std::size_t squares = 2;
constexpr std::size_t rates = squares + detail::exact_words;
constexpr std::size_t new_rules = rates + 1;
constexpr std::size_t uses = new_rules + 1;
}  // namespace tally

std::string settings_text(std::span<const UpdateRule> rules,
                          const ShardedOptimizerOptions& options) {
  std::vector<std::string> texts;
  for (const UpdateRule& rule : rules) texts.push_back(RuleCalls::text_of(rule));
  if (options.max_norm) texts.push_back(fmt::format("max_norm {}", *options.max_norm));
  return detail::join_text(texts, "; ");
}

detail::ShardGroups checked_groups(const Communicator& data_parallel,
                                   std::span<const UpdateRule> rules,
                                   const ShardedOptimizerOptions& options) {
  const auto& others = options.model_parallel;
  const detail::ShardGroups groups{data_parallel,
                                   others && others->size() > 1 ? others : std::nullopt};
  groups.require_same("optimizer", settings_text(rules, options));
  groups.together([&] {
    for (const UpdateRule& rule : rules) RuleCalls::check(rule);
    if (options.max_norm && !(*options.max_norm > 0))
      detail::bad_input("optimizer: max_norm is {}; use more than 0", *options.max_norm);
  });
  return groups;
}

std::vector<detail::SummedTensor> gradients_of(std::span<const Parameter> parameters) {
  std::vector<detail::SummedTensor> tensors;
  for (const Parameter& parameter : parameters)
    tensors.push_back({"'" + parameter.name + "'", detail::volume(parameter.tensor.local_shape)});
  return tensors;
}

}  // namespace

struct ShardedOptimizer::Impl {
  Impl(const Communicator& data_parallel, std::vector<Parameter> given,
       std::vector<UpdateRule> given_rules, const ShardedOptimizerOptions& options,
       const Space& space)
      : rules(std::move(given_rules)),
        max_norm(options.max_norm),
        groups(checked_groups(data_parallel, rules, options)),
        parameters(checked_parameters(groups, std::move(given), rules.size())),
        settings(std::make_shared<RecordedSetting>("optimizer", settings_text(rules, options))),
        numbering(number_across_model(groups, parameters)),
        microbatches(std::make_shared<RecordedSetting>(
            "microbatches", std::to_string(options.sum.microbatches), "set_microbatches")),
        tallies(tally::uses + numbering.count) {
    for (UpdateRule& rule : rules) {
      rates.push_back(std::make_shared<RecordedSetting>(
          rates.empty() ? "rate" : fmt::format("group {} rate", rates.size()),
          fmt::format("{}", RuleCalls::rate_of(rule)), "set_rate"));
    }
    groups.over_shards(
        [&] { tree.emplace(data_parallel, gradients_of(parameters), options.sum, space); });
    groups.together([&] { shard.emplace(*tree, parameters, rules); });
  }

  UpdateRule& rule_of(std::size_t group) {
    if (group >= rules.size()) {
      detail::bad_input("optimizer: there is no group {}; count the {} of them from 0", group,
                        rules.size());
    }
    return rules[group];
  }

  std::string rates_text() {
    std::vector<std::string> numbers;
    numbers.reserve(rules.size());
    for (UpdateRule& rule : rules) numbers.push_back(fmt::format("{}", RuleCalls::rate_of(rule)));
    return detail::join_text(numbers, ", ");
  }

  /// Small enough to be summed over the ranks.
  std::int64_t hash_of_rates(double scale) {
    Random hash(detail::same_bits<std::uint64_t>(scale));
    for (UpdateRule& rule : rules)
      hash = hash.stream(detail::same_bits<std::uint64_t>(RuleCalls::rate_of(rule)));
    return static_cast<std::int64_t>(hash.bits(0) >> 26U);
  }

  /// Adds the squares of this rank's totals in a bucket to the norm.
  void add_squares(std::int64_t bucket) {
    Segment run;
    const auto flush = [&] {
      const detail::TermArray totals{reinterpret_cast<const std::byte*>(tree->totals(run).data()),
                                     {1, {run.count}, {sizeof(float)}}};
      if (run.count > 0) squares.add(tree->space(), {false, run.count, totals, totals});
    };
    for (const detail::OwnedPiece& piece : shard->pieces_in(bucket)) {
      if (!detail::is_main_block(parameters[piece.tensor])) continue;
      if (piece.place.offset != run.offset + run.count) {
        flush();
        run = {piece.place.offset, 0};
      }
      run.count += piece.place.count;
    }
    flush();
  }

  void require_finite_totals(double scale) const {
    for (std::int64_t bucket = 0; bucket < tree->buckets().count(); ++bucket) {
      for (const detail::OwnedPiece& piece : shard->pieces_in(bucket)) {
        const float largest =
            detail::from_bits(detail::largest_magnitude(
                tree->space(), tree->totals(piece.place).data(), piece.place.count)) *
            std::max(1.0F, std::abs(static_cast<float>(scale)));
        if (std::isfinite(largest)) continue;
        detail::fail(Error::Kind::numeric,
                     "optimizer: the gradient of '{}' sums to {}, so nothing was changed; skip the "
                     "step, or lower the rate or the loss scale",
                     parameters[piece.tensor].name, largest);
      }
    }
  }

  /// Ends the sum, and throws on all ranks unless the step can be taken. Returns the squared norm,
  /// and leaves the uses of each parameter in `tallies`.
  ExactSum agree_on_step(double scale) {
    std::exception_ptr failure = tree->finish([&](std::int64_t bucket) {
      if (max_norm) add_squares(bucket);
    });
    if (!failure && !(std::abs(scale) <= std::numeric_limits<float>::max())) {
      failure = detail::failure_of(
          [&] { detail::bad_input("optimizer: the scale is {}; use a finite float", scale); });
    }
    ExactSum sum = squares.take(tree->space());
    tallies[tally::failures] = failure ? 1 : 0;
    tallies[tally::not_finite] = tree->are_totals_finite() ? 0 : 1;
    std::ranges::copy(detail::words_of(sum), &tallies[tally::squares]);
    tallies[tally::rates] = hash_of_rates(scale);
    tallies[tally::new_rules] = has_new_rules ? 1 : 0;
    groups.shards.all_reduce(std::span(tallies), Reduction::sum);
    std::int64_t ranks = groups.shards.size();
    if (groups.replicas) {
      groups.replicas->all_reduce(std::span(tallies), Reduction::sum);
      ranks *= groups.replicas->size();
    }

    if (tallies[tally::failures] != 0) groups.throw_if_any_failed(failure);
    if (tallies[tally::rates] != hash_of_rates(scale) * ranks)
      groups.require_same("optimizer", fmt::format("rate {}, scale {}", rates_text(), scale));
    if (tallies[tally::new_rules] != 0) groups.require_same("optimizer", settings_text(rules, {}));
    has_new_rules = false;
    if (tallies[tally::not_finite] != 0 || std::abs(scale) > 1)
      groups.together([&] { require_finite_totals(scale); });
    if (!are_copies_checked) require_equal_copies(groups, tree->space(), parameters);
    are_copies_checked = true;
    std::copy_n(&tallies[tally::squares], detail::exact_words, detail::words_of(sum).begin());
    return sum;
  }

  std::optional<double> take_step(double scale) {
    const ExactSum squared_norm = agree_on_step(scale);
    for (const auto& rate : rates) rate->use(groups.is_first());
    microbatches->use(groups.is_first());
    std::optional<double> norm;
    if (max_norm) {
      norm = squared_norm.root() * std::abs(scale);
      scale *= std::min(1.0, *max_norm / (*norm + 1e-6));
    }
    is_used.clear();
    for (const std::size_t number : numbering.numbers)
      is_used.push_back(tallies[tally::uses + number] != 0);
    shard->update(is_used, static_cast<float>(scale));
    return norm;
  }

  std::vector<UpdateRule> rules;
  std::optional<double> max_norm;
  detail::ShardGroups groups;
  std::vector<Parameter> parameters;
  std::shared_ptr<RecordedSetting> settings;  // as they were given
  detail::ModelNumbering numbering;
  std::shared_ptr<RecordedSetting> microbatches;
  std::vector<std::int64_t> tallies;
  std::vector<std::shared_ptr<RecordedSetting>> rates;  // by group
  std::vector<bool> is_used;
  std::optional<detail::TreeSum> tree;
  std::optional<detail::OptimizerShard> shard;
  detail::ExactAccumulator squares;
  bool are_copies_checked = false;
  bool has_new_rules = false;  // that the ranks have yet to compare
};

ShardedOptimizer::ShardedOptimizer(const Communicator& data_parallel,
                                   std::vector<Parameter> parameters, std::vector<UpdateRule> rules,
                                   const ShardedOptimizerOptions& options, const Space& space)
    : impl_(std::make_unique<Impl>(data_parallel, std::move(parameters), std::move(rules), options,
                                   space)) {}

ShardedOptimizer::ShardedOptimizer(ShardedOptimizer&&) noexcept = default;
ShardedOptimizer& ShardedOptimizer::operator=(ShardedOptimizer&&) noexcept = default;
ShardedOptimizer::~ShardedOptimizer() = default;

std::span<const std::int64_t> ShardedOptimizer::microbatches() const {
  return impl_->tree->own_microbatches();
}

void ShardedOptimizer::set_microbatches(std::int64_t count) {
  impl_->groups.over_shards([&] { impl_->tree->set_microbatches(count); });
  impl_->microbatches->set(std::to_string(count));
}

void ShardedOptimizer::add(std::int64_t microbatch, std::size_t parameter,
                           const TensorData& gradient) {
  impl_->tree->add(microbatch, parameter, &gradient);
  if (parameter < impl_->parameters.size())
    impl_->tallies[tally::uses + impl_->numbering.numbers[parameter]] = 1;
}

void ShardedOptimizer::add_unused(std::int64_t microbatch, std::size_t parameter) {
  impl_->tree->add(microbatch, parameter, nullptr);
}

void ShardedOptimizer::set_rate(double rate) {
  for (std::size_t group = 0; group < impl_->rules.size(); ++group) set_rate(group, rate);
}

void ShardedOptimizer::set_rate(std::size_t group, double rate) {
  UpdateRule& rule = impl_->rule_of(group);
  RuleCalls::check_rate(rate);
  RuleCalls::rate_of(rule) = rate;
  impl_->rates[group]->set(fmt::format("{}", rate));
}

void ShardedOptimizer::set_rule(std::size_t group, UpdateRule rule) {
  UpdateRule& current = impl_->rule_of(group);
  RuleCalls::check(rule);
  if (RuleCalls::state_of(rule) != RuleCalls::state_of(current) ||
      RuleCalls::counts_steps(rule) != RuleCalls::counts_steps(current)) {
    detail::bad_input("optimizer: ({}) keeps other state than ({}); make a new optimizer for it",
                      RuleCalls::text_of(rule), RuleCalls::text_of(current));
  }
  current = std::move(rule);
  impl_->has_new_rules = true;
  set_rate(group, RuleCalls::rate_of(current));
}

std::optional<double> ShardedOptimizer::step(double scale) {
  const detail::ProfileRegion region("weft::dense::step");
  std::optional<double> norm;
  const std::exception_ptr failure = detail::failure_of([&] { norm = impl_->take_step(scale); });
  std::ranges::fill(impl_->tallies, 0);
  if (failure) std::rethrow_exception(failure);
  return norm;
}

State ShardedOptimizer::parameters() const {
  State state;
  for (const Parameter& parameter : impl_->parameters) state.add(parameter.name, parameter.tensor);
  return state;
}

void ShardedOptimizer::describe(State& state, const std::string& name) {
  impl_->shard->describe(state, name);
  record(state, name, impl_->settings);
  record(state, name, impl_->microbatches);
  for (const auto& rate : impl_->rates) record(state, name, rate);
  detail::contents_of(state).preconditions.emplace_back(name, [impl = impl_.get()] {
    if (impl->tree->is_in_a_step())
      detail::bad_input("the optimizer has gradients, which no checkpoint holds; call step first");
  });
}

}  // namespace weft
