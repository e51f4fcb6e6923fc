#include "train/held_out.hpp"

#include <array>

#include "common/command.hpp"

namespace weft::app {
namespace {

[[noreturn]] void refuse_held_out(std::int64_t tokens) {
  bad_input("the {} tokens that are held out have no pair of words to score; raise --held-out",
            tokens);
}

Tokens with_some_tokens(Tokens tokens) {
  if (tokens.size() == 0) refuse_held_out(0);
  return tokens;
}

}  // namespace

HeldOutLoss::HeldOutLoss(const Communicator& ranks, const Tokens& tokens, const Recipe& recipe)
    : ranks_(ranks),
      tokens_(tokens.size()),
      loader_(ranks, with_some_tokens(tokens),
              {.block_size = block_tokens,
               .global_batch = recipe.batch,
               .shuffle = false,
               .pad_last_block = true,
               .prefetch = 0}) {}

Loss HeldOutLoss::measure(Model& model, PhaseClock& clock) {
  Loss own;
  loader_.seek(0);
  while (const std::optional<Batch> batch = loader_.next()) own += model.loss_of(*batch, clock);
  std::array sums{own.units, own.contexts};
  ranks_.all_reduce(std::span(sums), Reduction::sum);
  if (sums[1] == 0) refuse_held_out(tokens_);
  return {sums[0], sums[1]};
}

}  // namespace weft::app
