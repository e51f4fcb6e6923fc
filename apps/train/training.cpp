#include "train/training.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>

#include "common/command.hpp"
#include "train/divergence.hpp"
#include "train/export.hpp"
#include "train/held_out.hpp"
#include "train/model.hpp"
#include "train/report/meter.hpp"
#include "train/report/metrics.hpp"

namespace weft::app {
namespace {

using Clock = std::chrono::steady_clock;
using Ending = TrainingReport::Ending;

std::int64_t blocks_in_run(std::int64_t tokens, const Recipe& recipe) {
  return (tokens + block_tokens - 1) / block_tokens * recipe.epochs;
}

/// The default is as large as leaves enough steps to learn in, so that many ranks or a GPU have
/// work. Stored runs depend on it.
std::int64_t batch_for(std::int64_t tokens, const Recipe& recipe) {
  if (recipe.batch > 0) return recipe.batch;
  std::int64_t batch = 1;
  if (recipe.method == Method::skip_gram_1) {
    while (batch < 64 && 256 * batch * batch < tokens / block_tokens) batch *= 2;
  } else {
    constexpr std::int64_t enough_steps = 1500;
    while (batch < 4096 && blocks_in_run(tokens, recipe) >= 2 * batch * enough_steps) batch *= 2;
  }
  return batch;
}

/// Falls evenly to zero. It also rises over the first steps, where Adagrad has seen too little to
/// hold back the most frequent rows.
float rate_at(const Recipe& recipe, std::int64_t step, std::int64_t total_steps) {
  const std::int64_t warm_up = std::clamp<std::int64_t>(total_steps / 10, 1, 64);
  const double risen =
      static_cast<double>(std::min(step + 1, warm_up)) / static_cast<double>(warm_up);
  const double left = static_cast<double>(total_steps - step) / static_cast<double>(total_steps);
  return static_cast<float>(recipe.rate * risen * left);
}

std::int64_t words_in(std::span<const Word> vocabulary) {
  std::int64_t words = 0;
  for (const Word& word : vocabulary) words += word.count;
  return words;
}

std::vector<Word> checked_vocabulary(const Communicator& ranks, const Tokens& tokens) {
  std::vector<Word> vocabulary;
  ranks.together([&] { vocabulary = tokens.read_vocabulary(); });
  tokens.verify(ranks);
  if (!vocabulary.empty() && vocabulary[0].text == "-1") {
    print_warning(ranks,
                  "the commonest item is -1; if that fills up the rows of a token file, give "
                  "--separator=-1, with another --out");
  }
  return vocabulary;
}

std::int64_t steps_for(std::int64_t all_tokens, const Recipe& recipe) {
  const std::int64_t tokens =
      all_tokens - std::llround(recipe.held_out * static_cast<double>(all_tokens));
  const std::int64_t batch = batch_for(tokens, recipe);
  return (blocks_in_run(tokens, recipe) + batch - 1) / batch;
}

const char* way_to_more_steps(const Recipe& recipe) {
  return recipe.batch > 1 ? "lower --batch, or raise --epochs" : "raise --epochs";
}

std::string name_of_method(Method method) {
  return method == Method::skip_gram_1 ? "skip-gram 1" : "skip-gram 2";
}

/// One that this version does not know is refused by the load, which names both.
Method method_of(const CheckpointInfo& checkpoint) {
  const auto stored = checkpoint.settings.find("method");
  const bool is_first =
      stored != checkpoint.settings.end() && stored->second == name_of_method(Method::skip_gram_1);
  return is_first ? Method::skip_gram_1 : Method::skip_gram_2;
}

void require_recipe(State& state, const Recipe& recipe) {
  state.require("method", name_of_method(recipe.method));
  state.require("dim", fmt::format("{}", recipe.dim));
  state.require("window", fmt::format("{}", recipe.window));
  state.require("negatives", fmt::format("{}", recipe.negatives));
  state.require("sample", fmt::format("{}", recipe.sample));
  state.require("rate", fmt::format("{}", recipe.rate));
  state.require("epochs", fmt::format("{}", recipe.epochs));
  if (recipe.held_out > 0) state.require("held_out", fmt::format("{}", recipe.held_out));
}

class Run {
 public:
  Run(const Runtime& runtime, const Mesh& mesh, const Tokens& tokens, const Recipe& recipe,
      const Start& start, RunFolder& folder)
      : ranks_(mesh.all()),
        recipe_(recipe),
        folder_(folder),
        checkpoints_(folder.checkpoints()),
        vocabulary_(checked_vocabulary(ranks_, tokens)),
        guard_(recipe) {
    saved_step_ = checkpoints_.restore_latest([&](const CheckpointInfo& checkpoint) {
      origin_ = Origin::of(runtime, start, checkpoint, recipe);
      set_up(mesh, tokens, recipe, method_of(checkpoint));
      describe_state();
      // So that the refusal names it.
      if (recipe.held_out == 0 && checkpoint.settings.contains("held_out"))
        state_.require("held_out", "0");
      return state_;
    });
    if (saved_step_) {
      print_note(ranks_,
                 fmt::format("resuming from step {} of {}", step(), loader_->total_steps()));
      return;
    }
    if (start.from.empty()) {
      set_up(mesh, tokens, recipe, recipe.method);
    } else {
      with_model_at(runtime, start.from, [&](const StoredModel& earlier) {
        origin_.emplace(ranks_, start, earlier, vocabulary_, recipe);
        set_up(mesh, tokens, recipe, recipe.method);
        origin_->copy_rows(earlier, State{{"model", *model_}});
      });
    }
    describe_state();
  }

  [[nodiscard]] std::int64_t step() const { return loader_->step(); }

  TrainingReport proceed(const Runtime& runtime, const Mesh& mesh, const Launch& launch) {
    log_.emplace(runtime, mesh, folder_,
                 MetricsLog::Span{step(), loader_->total_steps(), words_per_step(),
                                  launch.packed_data, origin_ ? origin_->source() : ""});
    try {
      const TrainingReport report = take_steps(runtime, launch);
      constexpr std::array endings{"finished", "paused", "signalled"};
      log_->end(endings.at(static_cast<std::size_t>(report.ending)));
      return report;
    } catch (const Error& error) {
      log_->add_point();
      log_->end("failed", error.what());
      throw;
    }
  }

 private:
  void set_up(const Mesh& mesh, const Tokens& all, const Recipe& given, Method method) {
    const auto [tokens, held_out] = all.split(given.held_out);
    trained_share_ = static_cast<double>(tokens.size()) / static_cast<double>(all.size());
    state_ = {};
    model_.reset();
    recipe_ = origin_ ? origin_->recipe() : given;
    recipe_.method = method;
    recipe_.batch = batch_for(tokens.size(), recipe_);
    loader_.emplace(ranks_, tokens,
                    LoaderOptions{.block_size = block_tokens,
                                  .global_batch = recipe_.batch,
                                  .epochs = recipe_.epochs,
                                  .seed = static_cast<std::uint64_t>(recipe_.seed),
                                  .pad_last_block = true});
    if (given.held_out > 0) held_out_.emplace(ranks_, held_out, recipe_);
    const std::int64_t rows = std::max(std::ssize(vocabulary_), origin_ ? origin_->rows() : 0);
    model_ = Model::make(mesh, vocabulary_, rows, recipe_);
    guard_ = DivergenceGuard(recipe_, origin_.has_value());
  }

  void describe_state() {
    state_ = State{{"loader", *loader_}, {"model", *model_}, {"guard", guard_}};
    if (origin_) state_.add("from", *origin_);
    require_recipe(state_, recipe_);
  }

  [[nodiscard]] double words_per_step() const {
    return static_cast<double>(words_in(vocabulary_)) * trained_share_ *
           static_cast<double>(recipe_.epochs) / static_cast<double>(loader_->total_steps());
  }

  TrainingReport take_steps(const Runtime& runtime, const Launch& launch) {
    const std::int64_t first_step = step();
    const std::int64_t total_steps = loader_->total_steps();
    Meter meter(first_step, total_steps, words_per_step(), ranks_.rank() == 0);
    Ending ending = Ending::finished;
    stop_is_due_ = runtime.stop_requested();
    min_save_interval_ = std::chrono::seconds(launch.has_local_tier ? 2 : 10);
    if (first_step == 0) begin_run(meter);
    last_save_ = Clock::now();
    while (step() < total_steps && ending == Ending::finished) {
      if (stop_is_due_) {
        ending = Ending::signalled;
      } else if (launch.stop_after > 0 && step() - first_step == launch.stop_after) {
        ending = Ending::paused;
      } else {
        take_step(runtime, launch, meter);
      }
    }
    meter.finish();
    log_->add_point();
    if (ending != Ending::signalled) measure_held_out(meter);

    if (ending == Ending::finished) guard_.finish();
    // No node can have anything later, and it takes a save to abandon what they have.
    if (first_step == total_steps && folder_.had_local_checkpoints()) saved_step_.reset();
    clock_.enter(Phase::save);
    checkpoints_.wait();
    save(false);
    checkpoints_.flush();
    if (ending == Ending::finished) {
      if (origin_) vocabulary_ = origin_->words();
      export_vectors(
          ranks_, static_cast<int>(recipe_.dim),
          [&](const Ids& words) { return model_->vectors_of(words); }, vocabulary_,
          folder_.vectors(), [&] { folder_.check_vectors(); });
    }
    clock_.pause();
    log_->add_phases(clock_.seconds());
    return {ending,
            step(),
            total_steps,
            meter.seconds(),
            meter.words_per_second(),
            meter.loss(),
            measured_step_ == step() ? std::optional(held_out_loss_.mean()) : std::nullopt};
  }

  void begin_run(Meter& meter) {
    measure_held_out(meter);
    if (!origin_) return;
    // From here on, the run does not need the model that it started from.
    clock_.enter(Phase::save);
    save(false);
    checkpoints_.flush();
  }

  void measure_held_out(Meter& meter) {
    if (!held_out_ || measured_step_ == step()) return;
    held_out_loss_ = held_out_->measure(*model_, clock_);
    measured_step_ = step();
    log_->note_held_out(held_out_loss_);
    meter.show_held_out(held_out_loss_);
  }

  void take_step(const Runtime& runtime, const Launch& launch, Meter& meter) {
    const float rate = rate_at(recipe_, step(), loader_->total_steps());
    clock_.enter(Phase::load);
    Batch batch;
    std::exception_ptr failure;
    try {
      batch = loader_->next_local().value();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    model_->compute_gradients(batch, clock_);

    // Clocks and signals differ between ranks. Their votes travel with the gradients.
    Tallies tallies{};
    tallies[save_votes] =
        Clock::now() - last_save_ >= std::max(min_save_interval_, work_per_save * held_up_) ? 1 : 0;
    tallies[report_votes] = log_->report_is_due() ? 1 : 0;
    tallies[stop_votes] = runtime.stop_signalled() ? 1 : 0;
    tallies[failure_votes] = failure ? 1 : 0;
    model_->update(rate, tallies, clock_);
    if (tallies[failure_votes] > 0) ranks_.throw_if_any_failed(failure);
    stop_is_due_ = tallies[stop_votes] > 0;

    const Loss loss{tallies[loss_tally], tallies[context_tally]};
    log_->add_step(loss);
    guard_.add(loss);
    meter.add_step(loss);
    const std::int64_t tenth = (loader_->total_steps() + 9) / 10;
    if (!stop_is_due_ && step() % (launch.held_out_every > 0 ? launch.held_out_every : tenth) == 0)
      measure_held_out(meter);
    clock_.enter(Phase::save);
    if (tallies[report_votes] > 0) {
      log_->add_phases(clock_.seconds());
      log_->write_report();
    }
    poll(launch);
    const std::int64_t every = launch.checkpoint_every;
    const bool save_is_due =
        every > 0 ? step() % every == 0 : tallies[save_votes] > 0 && !is_saving_;
    // A run that may be diverging must not push out the checkpoints from before that.
    if (save_is_due && !guard_.is_worse_than_untrained()) save(!launch.waits_for_saves);
  }

  void poll(const Launch& launch) {
    const Clock::time_point start = Clock::now();
    const bool was_saving = std::exchange(is_saving_, !checkpoints_.poll());
    // The copies of a local save are sent from here.
    if (was_saving && launch.has_local_tier) held_up_ += Clock::now() - start;
  }

  void save(bool in_background) {
    if (saved_step_ == step()) return;
    const Clock::time_point start = Clock::now();
    if (in_background) {
      checkpoints_.start_save(step(), state_);
    } else {
      checkpoints_.save(step(), state_);
    }
    saved_step_ = step();
    is_saving_ = in_background;
    last_save_ = Clock::now();
    held_up_ = last_save_ - start;
    log_->note_save(std::chrono::duration<double>(held_up_).count());
  }

  // By the clock, saving holds training up for at most 2% of the time.
  static constexpr int work_per_save = 50;

  Communicator ranks_;
  Recipe recipe_;
  RunFolder& folder_;
  Checkpoints& checkpoints_;
  std::vector<Word> vocabulary_;
  double trained_share_ = 1;  // of the data
  std::optional<Origin> origin_;
  std::optional<Loader> loader_;
  std::optional<HeldOutLoss> held_out_;
  std::optional<std::int64_t> measured_step_;
  Loss held_out_loss_;  // at that step
  std::unique_ptr<Model> model_;
  DivergenceGuard guard_;
  State state_;
  PhaseClock clock_;
  std::optional<MetricsLog> log_;
  std::optional<std::int64_t> saved_step_;
  bool stop_is_due_ = false;
  Clock::duration min_save_interval_{};
  Clock::time_point last_save_;
  Clock::duration held_up_{};  // by that save
  bool is_saving_ = false;
};

}  // namespace

void require_trainable(std::int64_t tokens, std::int64_t documents, const Recipe& recipe) {
  // The output rows start at zero, so the first step leaves the result as it was.
  if (steps_for(tokens, recipe) == 1)
    bad_input("the whole run is one step, which learns nothing; {}", way_to_more_steps(recipe));
  if (tokens == 2 * documents) {
    bad_input(
        "there is nothing to learn from: every document has only one word. If the text has a word "
        "on each line, use --documents paragraph or file");
  }
}

TrainingReport train(const Runtime& runtime, const Mesh& mesh, const Tokens& tokens,
                     const Recipe& recipe, const Start& start, RunFolder& folder,
                     const Launch& launch) {
  std::optional<Run> run;
  try {
    require_trainable(tokens.size(), tokens.documents().value_or(0), recipe);
    if (const std::int64_t steps = steps_for(tokens.size(), recipe); steps < 100) {
      print_note(mesh.all(), fmt::format("the run has only {} steps; for better vectors, {}", steps,
                                         way_to_more_steps(recipe)));
    }
    run.emplace(runtime, mesh, tokens, recipe, start, folder);
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::input || error.kind() == Error::Kind::damaged)
      mesh.all().on_first_rank([&] { folder.take_back_pack(); });
    throw;
  }
  try {
    return run->proceed(runtime, mesh, launch);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::numeric) throw;
    folder.close();  // nothing will resume this run, or clear its local tier
    throw Error(error.kind(),
                fmt::format("training diverged by step {} ({}); start again with a --rate below {} "
                            "and another --out",
                            run->step(), error.what(), recipe.rate));
  }
}

}  // namespace weft::app
