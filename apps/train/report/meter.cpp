#include "train/report/meter.hpp"

#include <fmt/core.h>

#include "weft/core/messages.hpp"

namespace weft::app {

Meter::Meter(std::int64_t first_step, std::int64_t total_steps, double words_per_step,
             bool is_shown)
    : progress_("train", total_steps, first_step),
      first_step_(first_step),
      step_(first_step),
      shown_step_(first_step),
      total_steps_(total_steps),
      words_per_step_(words_per_step),
      is_shown_(is_shown) {}

void Meter::add_step(const Loss& loss) {
  ++step_;
  constexpr double fade = 0.95;
  faded_loss_units_ = fade * faded_loss_units_ + static_cast<double>(loss.units);
  faded_contexts_ = fade * faded_contexts_ + static_cast<double>(loss.contexts);
  if (is_shown_ && progress_.due()) show();
}

void Meter::show_held_out(const Loss& loss) {
  if (!is_shown_) return;
  progress_.clear();
  send_message({Message::Kind::progress,
                fmt::format("step {}/{}  held-out loss {:.4f}", step_, total_steps_, loss.mean())});
}

void Meter::finish() {
  end_ = Clock::now();
  if (is_shown_ && step_ > shown_step_) show();
  progress_.clear();
}

double Meter::seconds() const {
  return std::chrono::duration<double>(end_.value_or(Clock::now()) - start_).count();
}

double Meter::words_per_second() const {
  return step_ == first_step_
             ? 0
             : static_cast<double>(step_ - first_step_) * words_per_step_ / seconds();
}

std::optional<double> Meter::loss() const {
  if (faded_contexts_ == 0) return std::nullopt;
  return faded_loss_units_ / loss_units_per_one / faded_contexts_;
}

void Meter::show() {
  shown_step_ = step_;
  progress_.show(
      step_, fmt::format("step {}/{}  {:.2f}M words/s  loss {}", step_, total_steps_,
                         words_per_second() / 1e6, loss() ? fmt::format("{:.3f}", *loss()) : "-"));
}

}  // namespace weft::app
