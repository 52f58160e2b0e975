#include "strategy/src/cluster/launch.h"

#include <cstdlib>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "base/src/errors.h"
#include "mirrorfeed/status_macros.h"
#include "strategy/src/built_with.h"
#include "strategy/src/cluster/tf_config.h"

namespace mirrorfeed::internal {
namespace {

// mpirun or srun. torchrun and the like may run within either.
struct OuterLauncher {
  std::optional<LauncherRank> rank = std::nullopt;
  bool is_srun = false;
  bool has_mpi = false;
};

absl::StatusOr<OuterLauncher> FindOuterLauncher() {
  // Within a Slurm job, mpirun has srun start its daemons, one on each node.
  MF_ASSIGN_OR_RETURN(std::optional<LauncherRank> mpirun, ReadMpirun());
  if (mpirun)
    return OuterLauncher{std::move(mpirun), /*is_srun=*/false,
                         /*has_mpi=*/true};
  MF_ASSIGN_OR_RETURN(std::optional<LauncherRank> srun, ReadSrun());
  const bool has_mpi = srun && kBuiltWithMpi && IsSet("PMIX_RANK");
  return OuterLauncher{std::move(srun), /*is_srun=*/true, has_mpi};
}

bool IsSameWorker(const Worker& a, const Worker& b) {
  return a.count == b.count && a.index == b.index;
}

bool IsUnderTorchrun() { return IsSet("TORCHELASTIC_RUN_ID"); }

// Only the first task of `srun --pty` has the terminal. The others have often
// ended, as under `srun --pty bash`.
bool IsInteractive(const OuterLauncher& outer) {
  return outer.is_srun && IsSet("SLURM_PTY_PORT");
}

// Whether `ranked` comes from a launcher that `outer` has started, and not from
// a script or an image that has left those variables behind.
bool IsInnerLauncher(const LauncherRank& ranked, const OuterLauncher& outer) {
  const int64_t count = ranked.worker.count;
  const int64_t outer_count = outer.rank->worker.count;
  if (IsInteractive(outer)) return true;
  if (IsUnderTorchrun()) {
    // Each task of srun may run a job of its own, and an elastic job may have
    // lost nodes. But torchrun on one node may as well have started mpirun.
    return outer.is_srun || count >= outer_count ||
           NumberIn("GROUP_WORLD_SIZE").value_or(std::nullopt) > 1;
  }
  return count > outer_count && count % outer_count == 0 && ranked.local.index;
}

absl::Status Contradiction(const std::string& one, const std::string& other) {
  return InvalidArgument("the environment contradicts itself: ", one, ", but ",
                         other,
                         "; unset what is left from another launcher, or give "
                         "workers and worker_index");
}

// LOCAL_RANK comes first, since the trainer may have set it.
absl::StatusOr<Launch> ByNumber(const Worker& worker,
                                const LocalRank& launchers) {
  MF_ASSIGN_OR_RETURN(LocalRank own, ReadLocalRank());
  if (!own.index) return Launch{worker, launchers};
  if (own.index != launchers.index) return Launch{worker, own};
  LocalRank both = launchers;
  if (own.count) both.count = own.count;
  return Launch{worker, both};
}

absl::StatusOr<Launch> InCluster(std::unique_ptr<Communicator> world) {
  if (world->size() == 1) return Launch{};
  const Worker worker = {world->size(), world->rank()};
  return Launch{.worker = worker, .world = std::move(world)};
}

absl::StatusOr<Launch> ThroughMpi(const StrategyOptions& options,
                                  const LauncherRank& launched) {
  MF_ASSIGN_OR_RETURN(std::unique_ptr<Communicator> world,
                      JoinMpi(std::nullopt, options.time_limit));
  // An MPI that does not know its launcher makes each process a job of its own.
  if (world->size() == launched.worker.count)
    return InCluster(std::move(world));
  return FailedPrecondition(
      "the launcher has set ", launched.variables, ", but MPI counts ",
      world->size(),
      "; use the mpirun of the MPI that mirrorfeed was built with, or srun "
      "with --mpi=pmix or --mpi=none");
}

// RANK and WORLD_SIZE, or else TF_CONFIG.
absl::StatusOr<std::optional<LauncherRank>> FindNumbered(
    const OuterLauncher& outer) {
  MF_ASSIGN_OR_RETURN(std::optional<LauncherRank> ranked, ReadRank(outer.rank));
  const char* const text = std::getenv("TF_CONFIG");
  if (text == nullptr || *text == 0 || (ranked && IsUnderTorchrun()))
    return ranked;
  MF_ASSIGN_OR_RETURN(std::optional<LauncherRank> config,
                      Within("TF_CONFIG", ParseTfConfig(text)));
  if (ranked && config && !IsSameWorker(ranked->worker, config->worker))
    return Contradiction(ranked->variables, config->variables);
  return ranked ? ranked : config;
}

absl::StatusOr<Launch> FromEnvironment(const StrategyOptions& options) {
  MF_ASSIGN_OR_RETURN(const OuterLauncher outer, FindOuterLauncher());
  MF_ASSIGN_OR_RETURN(const std::optional<LauncherRank> numbered,
                      FindNumbered(outer));
  if (!outer.rank || outer.rank->worker.count == 1)
    return numbered ? Launch{numbered->worker, numbered->local} : Launch{};

  // Container hooks and job scripts copy the outer launcher's numbers.
  const bool is_copy = numbered && !IsUnderTorchrun() &&
                       IsSameWorker(numbered->worker, outer.rank->worker);
  if (numbered && !is_copy) {
    // Some of srun's tasks may be TensorFlow's evaluators or servers.
    const bool is_tensorflows =
        outer.is_srun && !IsSet("RANK") && !IsSet("WORLD_SIZE");
    if (!is_tensorflows && !IsInnerLauncher(*numbered, outer))
      return Contradiction(numbered->variables, outer.rank->variables);
    return Launch{numbered->worker, numbered->local};
  }
  if (IsInteractive(outer) && !numbered) {
    return InvalidArgument(
        "srun has set ", outer.rank->variables,
        ", but with SLURM_PTY_PORT this may be a shell's only process; give "
        "workers and worker_index, or start the workers without --pty");
  }
  if (outer.has_mpi) return ThroughMpi(options, *outer.rank);
  return ByNumber(outer.rank->worker, outer.rank->local);
}

}  // namespace

absl::StatusOr<Launch> Launch::Find(const StrategyOptions& options) {
  if (options.time_limit.count() <= 0)
    return InvalidArgument("time_limit must be more than 0");
  if (options.workers != kAuto || options.worker_index != 0) {
    if (options.workers == kAuto || options.mpi_communicator)
      return InvalidArgument(
          "workers and worker_index go together, and not with an "
          "mpi_communicator");
    // This is the cure for a launcher's mistakes, so they must not stop it.
    const OuterLauncher outer = FindOuterLauncher().value_or(OuterLauncher());
    const bool shares_host = outer.rank && !IsInteractive(outer);
    return ByNumber({options.workers, options.worker_index},
                    shares_host ? outer.rank->local : LocalRank());
  }
  if (options.mpi_communicator || MpiIsRunning()) {
    MF_ASSIGN_OR_RETURN(std::unique_ptr<Communicator> world,
                        JoinMpi(options.mpi_communicator, options.time_limit));
    // A library may have started MPI alone, under another launcher.
    if (options.mpi_communicator || world->size() > 1)
      return InCluster(std::move(world));
  }
  return FromEnvironment(options);
}

}  // namespace mirrorfeed::internal
