// Reading the settings file, and planning how each key reaches NCCL.

#include <algorithm>
#include <cstdlib>

#include "support/checks.hpp"
#include "support/paddle_settings.hpp"
#include "weft/comm/detail/settings/tuning.hpp"

namespace weft::test {
namespace {

using detail::GroupPlan;
using detail::SettingsFile;
using detail::Variables;
using Effect = CommSetting::Effect;
using Sizes = std::vector<std::int64_t>;

detail::GroupSettings read(const std::string& keys) {
  return SettingsFile(R"({"tp": )" + keys + "}", "nccl.json").of("tp");
}

/// Channels, the three buffers, and the alignment.
Sizes sizes_of(const detail::GroupSettings& settings) {
  Sizes sizes;
  for (const char* key :
       {"n_channels", "ll_buffsize", "ll128_buffsize", "simple_buffsize", "buffsize_align"}) {
    sizes.push_back(settings.number(key));
  }
  return sizes;
}

void expect_refusal(const std::string& text, Phrases phrases) {
  const auto load = [&] { SettingsFile(text, "nccl.json"); };
  EXPECT_TRUE(fails_with(Kind::input, phrases, load));
  EXPECT_TRUE(fails_with(Kind::input, {"'nccl.json'"}, load));
}

GroupPlan plan(const std::string& text, const std::string& group, int version) {
  return plan_group(SettingsFile(text, "nccl.json"), group, {version, version});
}

::testing::AssertionResult reports(const GroupPlan& plan, const std::string& key, Effect effect,
                                   Phrases reason) {
  const auto found = std::ranges::find(plan.report, key, &CommSetting::key);
  if (found == plan.report.end()) return ::testing::AssertionFailure() << "no report on " << key;
  if (found->effect != effect) return ::testing::AssertionFailure() << name_of(found->effect);
  return mentions(found->reason, reason);
}

TEST(SettingsFile, GivesTheValuesOfPaddlesTest) {
  const SettingsFile file(paddle_settings, "nccl.json");
  EXPECT_EQ(file.of("default").text("proto"), "ll");
  EXPECT_EQ(sizes_of(file.of("default")), (Sizes{1, -1, 131072, 131072, 1024}));
  EXPECT_EQ(file.of("world").text("proto"), "ll");
  EXPECT_EQ(file.of("tp").text("proto"), "ll,ll128");
  EXPECT_EQ(sizes_of(file.of("tp")), (Sizes{-1, -1, -1, 131072, 1024}));
  EXPECT_EQ(file.of("pp").text("proto"), "");
  EXPECT_EQ(sizes_of(file.of("pp")), (Sizes{-1, 131072, 134217728, 134217728, 1024}));
  for (const char* unlisted : {"pp_p2p", "dp"}) {
    EXPECT_TRUE(file.of(unlisted).entries.empty()) << "default is not inherited";
    EXPECT_EQ(sizes_of(file.of(unlisted)), (Sizes{-1, -1, -1, -1, 1024}));
  }
}

TEST(SettingsFile, TakesEveryGroupAndKeyOfPaddlesWhateverTheMesh) {
  const std::vector<std::string> groups{"default",
                                        "tp",
                                        "pp",
                                        "pp_p2p",
                                        "pp_shared",
                                        "dp",
                                        "dp_check",
                                        "sharding",
                                        "sharding_check",
                                        "sep",
                                        "dp_sep",
                                        "pp_tp",
                                        "ep",
                                        "ep_grad",
                                        "moe_sharding",
                                        "moe_sharding_check"};
  std::string text;
  for (std::size_t index = 0; index < groups.size(); ++index) {
    text += (index == 0 ? "{\"" : ",\"") + groups[index] +
            R"(": {"name": "mine", "proto": "LL,LL128,Simple",
        "algo": "ring", "ll_buffsize": 1, "ll128_buffsize": 1, "simple_buffsize": 200000,
        "buffsize_align": 4096, "n_channels": )" +
            std::to_string(index + 1) + "}";
  }
  const SettingsFile file(text + "}", "nccl.json");
  for (std::size_t index = 0; index < groups.size(); ++index) {
    const detail::GroupSettings settings = file.of(groups[index]);
    EXPECT_EQ(sizes_of(settings),
              (Sizes{static_cast<std::int64_t>(index) + 1, 32768, 131072, 200704, 4096}));
    EXPECT_EQ(settings.text("name") + ' ' + settings.text("algo"), "mine ring");
  }
  EXPECT_NO_THROW(detail::Tuning(file, {}, {}, false).check_groups({"x"}));
}

TEST(SettingsFile, ShrinksTheBuffersOfProtocolsThatAreOff) {
  EXPECT_EQ(sizes_of(read(R"({"proto": "Simple", "ll_buffsize": 999424})")),
            (Sizes{-1, 32768, 131072, -1, 1024}));
  EXPECT_EQ(sizes_of(read(R"({"proto": "^ll128"})")), (Sizes{-1, -1, 131072, -1, 1024}));
  EXPECT_EQ(sizes_of(read(R"({"proto": "simple;allreduce:ll"})")),
            (Sizes{-1, -1, 131072, -1, 1024}));
}

TEST(SettingsFile, AStarGivesAllGroupsWhatTheyDoNotSetThemselves) {
  const SettingsFile file(
      R"({"*": {"algo": "ring", "max_ctas": 8}, "TP": {"n_channels": 2}, "pp": {"algo": null}})",
      "");
  EXPECT_EQ(file.of("anything").number("n_channels"), 8);
  EXPECT_EQ(file.of("tp").number("n_channels"), 2);
  EXPECT_EQ(file.of("tp").text("algo"), "ring");
  EXPECT_EQ(file.of("pp").text("algo"), "");
}

TEST(SettingsFile, NamesEachMistakeAndItsRemedy) {
  expect_refusal("{\n  \"tp\": {\n    \"proto\" \"ll\"\n}}", {"line 3, column 16"});
  expect_refusal("", {"line 1"});
  expect_refusal("[1]", {"not an object of groups"});
  expect_refusal(R"({"tp": 4})", {"group 'tp'", "4 is not an object"});
  expect_refusal(R"({"tp": {"n_chanels": 4}})",
                 {"group 'tp'", "'n_chanels'", "did you mean 'n_channels'?"});
  expect_refusal(R"({"tp": {"protocol": "ll"}})", {"did you mean 'proto'?"});
  expect_refusal(R"({"tp": {"zzz": 1}})", {"use one of", "maxCTAs"});
  expect_refusal(R"({"tp": {"n_channels": "4"}})", {"n_channels", "\"4\"", "without quotes"});
  expect_refusal(R"({"tp": {"n_channels": 1.5}})", {"1.5", "whole number"});
  expect_refusal(R"({"tp": {"simple_buffsize": 4294967296}})", {"4294967296", "1073741824"});
  expect_refusal(R"({"tp": {"proto": 3}})", {"proto", "text in quotes"});
  expect_refusal(R"({"tp": {"proto": "simpel"}})", {"did you mean 'Simple'?"});
  expect_refusal(R"({"tp": {"algo": "allreduce:tree;ring"}})", {"must come first"});
  expect_refusal(
      R"({"tp": {"algo": "tree"}})",
      {"no algorithm for Broadcast, Reduce, AllGather, ReduceScatter", "ring;allreduce:tree"});
  expect_refusal(R"({"*": {"proto": "ll"}, "tp": {"algo": "ring;allreduce:nvls"}})",
                 {"no algorithm for AllReduce"});
  expect_refusal(R"({"tp": {"minCTAs": 9, "n_channels": 4}})", {"minCTAs is 9", "n_channels = 4"});
  expect_refusal(R"({"tp": {"maxCTAs": 9, "n_channels": 4}})", {"the same setting"});
  expect_refusal(R"({"tp": {}, "tp": {}})", {"given twice"});
  expect_refusal(R"({"tp": {}, "Tp": {}})", {"given twice"});
  expect_refusal(std::string(100'000, '['), {"nests over 8"});
}

TEST(SettingsFile, WarnsOfRiskyLl128Settings) {
  EXPECT_TRUE(
      mentions(read(R"({"proto": "ll, LL128"})").warnings.at(0), {"'ll,LL128'", "corrupts"}));
  EXPECT_TRUE(mentions(read(R"({"proto": "^ll"})").warnings.at(0), {"turns LL128 on"}));
  EXPECT_TRUE(
      mentions(read(R"({"ll128_buffsize": 134217728})").warnings.at(0), {"prefer 125829120"}));
  for (const char* safe :
       {R"({"proto": "^ll128"})", R"({"proto": "ll"})", R"({"ll128_buffsize": 983040})"}) {
    EXPECT_TRUE(read(safe).warnings.empty()) << safe;
  }
}

TEST(Tuning, KnowsAxesTheirJoinsAndAnnouncedGroups) {
  const auto check = [](const std::string& group, const CommOptions& options = {}) {
    detail::Tuning({"{\"" + group + "\": {}}", "nccl.json"}, {}, options, false)
        .check_groups({"data", "cp", "model"});
  };
  for (const char* known : {"model", "data_model", "*"}) EXPECT_NO_THROW(check(known));
  EXPECT_NO_THROW(check("halo", {.other_groups = {"halo"}}));
  EXPECT_TRUE(fails_with(Kind::input, {"nccl.json", "'modle'", "did you mean 'model'?"},
                         [&] { check("modle"); }));
  EXPECT_TRUE(fails_with(Kind::input, {"did you mean 'default'?"}, [&] { check("defualt"); }));
}

TEST(GroupPlan, BuffersAreProcessWideBeforeNccl2297) {
  const GroupPlan old = plan(paddle_settings, "tp", 22809);
  EXPECT_TRUE(reports(old, "proto", Effect::applied, {"NCCL_PROTO"}));
  EXPECT_TRUE(reports(old, "simple_buffsize", Effect::process_wide,
                      {"2.28.9", "134217728, from group 'pp'"}));
  EXPECT_TRUE(reports(plan(R"({"tp": {"proto": "ll"}})", "tp", 22809), "simple_buffsize",
                      Effect::unsupported, {"other groups may need"}));

  const GroupPlan current = plan(paddle_settings, "tp", 22907);
  EXPECT_TRUE(reports(current, "simple_buffsize", Effect::applied, {"the smallest"}));
  EXPECT_EQ(current.variables,
            (Variables{{"NCCL_NO_CACHE", "NCCL_LL_BUFFSIZE,NCCL_LL128_BUFFSIZE,NCCL_BUFFSIZE"},
                       {"NCCL_PROTO", "ll,ll128"},
                       {"NCCL_BUFFSIZE", "131072"}}));
}

TEST(GroupPlan, SaysWhatTheRunningNcclLacks) {
  const std::string text = R"({"tp": {"name": "x", "algo": "ring;allreduce:tree", "n_channels": 99,
                                      "buffsize_align": 64, "blocking": true}})";
  const GroupPlan old = plan(text, "tp", 22005);
  EXPECT_TRUE(reports(old, "name", Effect::unsupported, {"needs NCCL 2.27.3", "2.20.5"}));
  EXPECT_TRUE(reports(old, "algo", Effect::unsupported, {"needs NCCL 2.24"}));
  EXPECT_TRUE(reports(old, "n_channels", Effect::applied, {"lowered from 99", "maxCTAs"}));
  EXPECT_TRUE(reports(old, "buffsize_align", Effect::unsupported, {"no such setting"}));
  EXPECT_TRUE(reports(old, "blocking", Effect::unsupported, {"aborted"}));
  EXPECT_TRUE(reports(plan(text, "tp", 0), "algo", Effect::unsupported, {"MPI"}));
}

TEST(GroupPlan, NoKeyGoesUnreportedOnAnyNccl) {
  for (const detail::Key& key : detail::known_keys) {
    const std::string name(key.name);
    const std::string text = name == "proto" ? R"("simple")" : R"("ring")";
    std::string json = R"({"tp": {")" + name;
    json.append("\": ").append(key.is_text() ? text : "1").append("}}");
    for (const int version : {0, 21801, 22809, 22907, 23007}) {
      const GroupPlan made = plan(json, "tp", version);
      EXPECT_EQ(std::ranges::count(made.report, name, &CommSetting::key), 1)
          << name << ' ' << version;
    }
  }
}

TEST(GroupPlan, TakesTheSitesVariablesIntoAccount) {
  ::setenv("NCCL_MAX_NCHANNELS", "4", 1);
  ::setenv("NCCL_PROTO", "LL", 1);
  EXPECT_TRUE(reports(plan(R"({"tp": {"n_channels": 8}})", "tp", 22809), "n_channels",
                      Effect::process_wide, {"NCCL_MAX_NCHANNELS=4"}));
  EXPECT_TRUE(reports(plan(R"({"tp": {"n_channels": 2}})", "tp", 22809), "n_channels",
                      Effect::applied, {}));
  EXPECT_TRUE(fails_with(Kind::input, {"NCCL_PROTO from the environment", "AllReduce"},
                         [] { plan(R"({"tp": {"algo": "ring;allreduce:nvls"}})", "tp", 22809); }));
  ::unsetenv("NCCL_MAX_NCHANNELS");
  ::unsetenv("NCCL_PROTO");
}

}  // namespace
}  // namespace weft::test
