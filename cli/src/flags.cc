#include "cli/src/flags.h"

#include <CLI/CLI.hpp>
#include <initializer_list>
#include <sstream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/interface/errors.h"
#include "base/interface/units.h"
#include "strategy/interface/path_names.h"

namespace mirrorfeed::cli {
namespace {

using internal::Concat;

enum class Auto : uint8_t { kRefused, kAllowed };

// CLI11's own conversion reads "010" as 8.
template <typename Target>
CLI::Option* AddCount(CLI::App& command, const std::string& name, int64_t least,
                      Auto automatic, Target& target, const std::string& help) {
  const bool takes_auto = automatic == Auto::kAllowed;
  const auto store = [=, &target](const std::string& text) {
    int64_t count = kAuto;
    const bool is_auto = takes_auto && text == "auto";
    if (!is_auto && (!absl::SimpleAtoi(text, &count) || count < least)) {
      throw CLI::ValidationError(
          Concat(name, " must be ", takes_auto ? "auto or " : "",
                 "a whole number of at least ", least, ", got '", text, "'"));
    }
    target = count;
  };
  return command.add_option_function<std::string>(name, store, help)
      ->option_text(takes_auto ? "N|auto" : "N");
}

// `parse` gives nothing for text that is not what `rule` describes.
template <typename Target, typename Parse>
CLI::Option* AddParsed(CLI::App& command, const std::string& name,
                       const std::string& form, const std::string& rule,
                       Parse parse, Target& target, const std::string& help) {
  const auto store = [=, &target](const std::string& text) {
    const auto value = parse(text);
    if (!value)
      throw CLI::ValidationError(
          Concat(name, " must be ", rule, ", got '", text, "'"));
    // NOLINTNEXTLINE(bugprone-optional-value-conversion): some targets only.
    target = *value;
  };
  return command.add_option_function<std::string>(name, store, help)
      ->option_text(form);
}

template <typename Target>
void AddTime(CLI::App& command, const std::string& name, Target& target,
             const std::string& help) {
  AddParsed(command, name, "TIME", "a time such as 5ms or 30s",
            internal::ParseTime, target, help);
}

std::optional<std::vector<int64_t>> ParseSweep(const std::string& text) {
  const std::string start = "replicas=";
  if (!text.starts_with(start)) return std::nullopt;
  std::vector<int64_t> counts;
  for (const auto word : absl::StrSplit(text.substr(start.size()), ',')) {
    if (!absl::SimpleAtoi(word, &counts.emplace_back()) || counts.back() < 1)
      return std::nullopt;
  }
  return counts;
}

std::string CheckNamed(const std::string& path) {
  return path.empty() ? "the path is empty" : "";
}

void AddStateFlags(CLI::App& command, Flags& flags) {
  command
      .add_option("--restore-state", flags.restore_state,
                  "Go on from the state in this file")
      ->check(CheckNamed)
      ->option_text("PATH");
  command
      .add_option("--save-state", flags.save_state,
                  "Save the state there on stopping")
      ->check(CheckNamed)
      ->option_text("PATH");
  AddCount(command, "--save-every", 1, Auto::kRefused, flags.save_every,
           "Save it after so many steps too")
      ->needs("--save-state");
}

void AddRunFlags(CLI::App& command, Flags& flags) {
  AddTime(command, "--step-time", flags.step_time,
          "Spend so long on each step, as a model would");
  AddParsed(command, "--all-reduce", "SIZE", "a size such as 100MiB",
            internal::ParseBytes, flags.all_reduce_bytes,
            "Sum so many bytes of gradients in each step");
  AddParsed(command, "--sweep", "replicas=LIST", "such as replicas=1,2,4,8",
            ParseSweep, flags.sweep,
            "Run with each replica count, and print a table")
      ->excludes("--replicas");
  command.add_flag("--profile", flags.profile,
                   "Say where the time went, and what limits the run");
  command
      .add_option("--trace", flags.trace, "Write a timeline for Perfetto there")
      ->check(CheckNamed)
      ->excludes("--sweep")
      ->option_text("PATH");
}

void AddDumpFlags(CLI::App& command, Flags& flags) {
  AddCount(command, "--step", 0, Auto::kRefused, flags.step,
           "Go straight to this step, and print it, or --steps from it");
  AddCount(command, "--in-epoch", 0, Auto::kRefused, flags.in_epoch,
           "The epoch of that step (0, or the restored state's)")
      ->needs("--step");
  command.add_flag("--sources", flags.sources,
                   "Say where each row was read: its file and document");
}

std::optional<int64_t> ParseColumns(const std::string& text) {
  int64_t count = 0;
  if (absl::SimpleAtoi(text, &count) && count >= 1 && count <= 32) return count;
  return std::nullopt;
}

void AddPreviewFlags(CLI::App& command, Flags& flags) {
  command.add_option("--out", flags.out, "The PNG file to write")
      ->required()
      ->check(CheckNamed)
      ->option_text("PATH");
  command
      .add_option("--field", flags.field,
                  "The images (image, or the first that fits)")
      ->option_text("NAME");
  AddCount(command, "--step", 0, Auto::kRefused, flags.step,
           "Which step of the first epoch (0)");
  AddParsed(command, "--columns", "N", "from 1 to 32", ParseColumns,
            flags.columns, "The most images of each replica (8)");
}

std::optional<Path> ParsePathName(const std::string& name) {
  for (size_t i = 0; i < internal::kPathNames.size(); ++i) {
    if (name == internal::kPathNames[i]) return static_cast<Path>(i);
  }
  return std::nullopt;
}

void AddList(CLI::App& command, const std::string& name,
             std::vector<std::string>& target, const std::string& help) {
  const auto store = [&target](const std::string& list) {
    target = absl::StrSplit(list, ',');
  };
  command.add_option_function<std::string>(name, store, help)
      ->option_text("LIST");
}

void AddDevicesFlag(CLI::App& command, Flags& flags) {
  AddList(command, "--devices", flags.devices,
          "auto, host, cuda, or GPUs such as cuda:0,cuda:1");
}

void AddBenchFlags(CLI::App& command, Flags& flags) {
  command.add_flag("--quick", flags.quick,
                   "Smaller sources and fewer rounds, for rough figures");
  AddList(command, "--rows", flags.rows,
          "Only these, such as staged/slices,resident,tokens");
  AddDevicesFlag(command, flags);
  AddCount(command, "--replicas", 1, Auto::kRefused, flags.replicas,
           "Of each process (one for each GPU)");
  AddCount(command, "--threads", 1, Auto::kRefused, flags.threads,
           "Of each process (its share of the CPUs)");
  AddTime(command, "--round-time", flags.round_time,
          "Of each round, such as 1s for figures to quote");
  command
      .add_option("--fashion-mnist", flags.fashion_mnist,
                  "Feed the test set in this folder as small-images")
      ->check(CLI::ExistingDirectory)
      ->option_text("FOLDER");
}

void AddPipelineFile(CLI::App& command, Flags& flags) {
  command.add_option("FILE", flags.file, "The pipeline file")->required();
  command
      .add_option("--set", flags.overrides,
                  "Change the file as it is read: pipeline.shuffle.seed=3")
      ->take_all()
      ->allow_extra_args(false)
      ->option_text("KEY=VALUE");
}

void AddWorkerFlags(CLI::App& command, Flags& flags) {
  AddCount(command, "--workers", 1, Auto::kRefused, flags.workers,
           "Take one worker's share, of so many");
  AddCount(command, "--worker-index", 0, Auto::kRefused, flags.worker_index,
           "Which worker that is, from 0")
      ->needs("--workers");
}

void AddPipelineFlags(CLI::App& command, Flags& flags) {
  AddPipelineFile(command, flags);
  AddCount(command, "--replicas", 1, Auto::kAllowed, flags.replicas,
           "Share each batch among so many replicas");
  AddDevicesFlag(command, flags);
  AddCount(command, "--threads", 1, Auto::kAllowed, flags.threads,
           "The threads that fill steps");
  const std::string paths = absl::StrJoin(internal::kPathNames, ", ");
  AddParsed(command, "--path", "NAME", "one of " + paths, ParsePathName,
            flags.path, "How bytes reach a device: " + paths);
  AddWorkerFlags(command, flags);
  AddTime(command, "--time-limit", flags.time_limit,
          "The longest wait for another worker (10m)");
}

void AddLengthFlags(CLI::App& command, Flags& flags) {
  AddCount(command, "--epochs", 0, Auto::kRefused, flags.epochs,
           "Go through the data so many times (1)");
  AddCount(command, "--steps", 0, Auto::kRefused, flags.steps,
           "Stop after so many steps in all");
}

std::optional<int64_t> ParseAxis(const std::string& text) {
  int64_t axis = 0;
  return absl::SimpleAtoi(text, &axis) ? std::optional(axis) : std::nullopt;
}

void AddStatsFlags(CLI::App& command, Flags& flags) {
  AddList(command, "--fields", flags.fields,
          "Only these, such as image,depth (all that hold numbers)");
  AddParsed(command, "--axis", "N", "a whole number", ParseAxis, flags.axis,
            "For each position on this axis of a row, such as -1");
  AddCount(command, "--max-rows", 1, Auto::kRefused, flags.max_rows,
           "Stop after so many rows");
  AddCount(command, "--threads", 1, Auto::kAllowed, flags.threads,
           "The threads that read and add up");
}

std::optional<DType> ParseTokenType(const std::string& name) {
  if (name == "uint16") return DType::kUInt16;
  return name == "int32" ? std::optional(DType::kInt32) : std::nullopt;
}

void AddSaveFlags(CLI::App& command, Flags& flags) {
  command.add_option("--out", flags.out, "Write PREFIX.bin and PREFIX.idx")
      ->required()
      ->check(CheckNamed)
      ->option_text("PREFIX");
  AddParsed(command, "--dtype", "NAME", "uint16 or int32", ParseTokenType,
            flags.dtype, "uint16 or int32 (the first that holds all tokens)");
  command.add_flag("--overwrite", flags.overwrite,
                   "Replace a corpus that is there");
  command
      .add_option("--run", flags.run,
                  "Join only the workers' parts that have this name")
      ->option_text("NAME");
  AddCount(command, "--threads", 1, Auto::kAllowed, flags.threads,
           "The threads that compute documents");
}

void AddDataPath(CLI::App& command, Flags& flags) {
  command
      .add_option("PATH", flags.file,
                  "A data file, a folder of images, or a state")
      ->required();
}

void AddJsonFlag(CLI::App& command, Flags& flags) {
  command.add_flag("--json", flags.json, "Print one JSON object");
}

using FlagGroup = void(CLI::App& command, Flags& flags);

}  // namespace

absl::StatusOr<Flags> ParseFlags(int argc, const char* const* argv) {
  Flags flags;
  CLI::App app("Feeds mirrored replicas from a pipeline file.", "mirrorfeed");
  app.set_version_flag("--version", "mirrorfeed " MIRRORFEED_VERSION);
  app.footer(
      "Exit status: 1 when data or a device fails, and 2 for a mistake in the "
      "call or the file.");
  app.option_defaults()->take_last();
  app.require_subcommand(0, 1);

  const auto add = [&](Command command, const char* name, const char* help,
                       std::initializer_list<FlagGroup*> groups) {
    CLI::App& added = *app.add_subcommand(name, help);
    added.callback([&flags, command] { flags.command = command; });
    for (FlagGroup* const group : groups) group(added, flags);
  };
  add(Command::kRun, "run",
      "Feed every step to its devices, and print the rate",
      {AddPipelineFlags, AddLengthFlags, AddStateFlags, AddRunFlags,
       AddJsonFlag});
  add(Command::kDump, "dump",
      "Print each step, from its devices, as a JSON line",
      {AddPipelineFlags, AddLengthFlags, AddStateFlags, AddDumpFlags});
  add(Command::kPreview, "preview",
      "Draw one step's images, a row for each replica",
      {AddPipelineFlags, AddPreviewFlags});
  add(Command::kExplain, "explain", "Print the plan, and the reasons for it",
      {AddPipelineFlags, AddLengthFlags, AddJsonFlag});
  add(Command::kIndex, "index",
      "Build the indexes of a pipeline's files of records",
      {AddPipelineFile, AddJsonFlag});
  add(Command::kStats, "stats",
      "Print the mean and deviation of each field, for normalize",
      {AddPipelineFile, AddStatsFlags, AddJsonFlag});
  add(Command::kSave, "save",
      "Write a pipeline's documents as a Megatron corpus",
      {AddPipelineFile, AddSaveFlags, AddWorkerFlags, AddJsonFlag});
  add(Command::kInspect, "inspect",
      "Print what a data file holds and how to read it, or a saved state",
      {AddDataPath, AddJsonFlag});
  add(Command::kDevices, "devices",
      "List the devices, their topology, and what limits them", {AddJsonFlag});
  add(Command::kBench, "bench",
      "Measure how near to its limits this machine is fed",
      {AddBenchFlags, AddJsonFlag});
  add(Command::kSchema, "schema", "Print the JSON Schema of pipeline files",
      {});

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    return Flags{.text = text.str()};
  } catch (const CLI::Error& error) {
    return internal::InvalidArgument(error.what(), " (see mirrorfeed --help)");
  }
  if (flags.workers.value_or(1) > 1 && !flags.worker_index) {
    return internal::InvalidArgument(
        "--workers needs --worker-index, from 0 to ", *flags.workers - 1);
  }
  if (app.get_subcommands().empty()) {
    return internal::InvalidArgument("a command is needed\n\n", app.help());
  }
  return flags;
}

}  // namespace mirrorfeed::cli
