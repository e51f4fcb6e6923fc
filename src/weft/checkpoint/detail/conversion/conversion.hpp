#pragma once

#include "weft/checkpoint/detail/conversion/finished_steps.hpp"
#include "weft/checkpoint/detail/conversion/part_reader.hpp"
#include "weft/core/detail/io/file_writer.hpp"
#include "weft/core/detail/io/output/journal.hpp"

namespace weft::detail {

/// One rank's work in one launch of a conversion. A share is written in *steps*, which are the same
/// in every launch. Each is noted in a journal once its bytes are on the disk, and a later launch
/// takes the record in place of the step. What is around the steps, such as headers, every launch
/// writes anew.
class Conversion {
 public:
  /// `new_shares` is the number of shares, unless an earlier launch has fixed it. Collective.
  Conversion(OpenCheckpoint& source, const TargetContents& selection, Heartbeat& heartbeat,
             const ResumableJob& job, int new_shares);

  /// For a step of a tensor: a whole number of blocks.
  static std::int64_t step_bytes();

  [[nodiscard]] const Communicator& ranks() const { return heartbeat_.ranks(); }
  [[nodiscard]] const TargetContents& selection() const { return selection_; }
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] const ShareOwners& owners() const { return earlier_.owners; }
  [[nodiscard]] const std::map<int, Share>& shares() const { return shares_; }

  /// A file of the target, with what earlier launches wrote in it.
  [[nodiscard]] File open(const std::string& name);

  /// Runs `work`, which takes steps and then finishes their files. Then checks the CRCs of all that
  /// any launch has read. Collective.
  void run(const std::function<void()>& work);

  /// Takes the next step of the part's share, and returns its result. That comes from `write`,
  /// which reads of that part alone and writes in `file`, unless an earlier launch has run it.
  /// Either way, `file` is then at the step's end. The files of earlier steps, if they are others,
  /// must have been finished.
  std::string step(const TargetPart& part, FileWriter& file,
                   const std::function<std::string()>& write);

  /// Within a step, passes on the bytes of a part from its byte `first`, in their new type. An
  /// object is read whole.
  void read(const TargetPart& part, std::int64_t first, std::int64_t bytes, const Sink& sink);

  /// Over all launches.
  [[nodiscard]] const LossesByKey& cast_losses() const { return losses_; }

 private:
  void advance(std::int64_t bytes);
  std::string end_step(const TargetPart& part, FinishedStep step);
  void keep_steps();

  const TargetContents& selection_;
  Heartbeat& heartbeat_;
  std::filesystem::path folder_;
  EarlierWork earlier_;
  std::map<int, Share> shares_;
  std::unique_ptr<BlockReader> source_;
  PartReader reader_;
  Journal journal_;
  std::map<int, std::int64_t> steps_taken_;  // by share
  FileWriter* file_ = nullptr;               // during a step
  std::int64_t bytes_in_step_ = 0;
  bool has_new_file_ = false;  // since the last flush of the journal
  LossesByKey losses_;
  std::string audit_notes_;
};

}  // namespace weft::detail
