// What Slurm's variables cannot tell, since every child process and every job
// that is submitted inherits them.

#ifndef MIRRORFEED_STRATEGY_CLUSTER_SLURM_TASK_H_
#define MIRRORFEED_STRATEGY_CLUSTER_SLURM_TASK_H_

#include <string_view>

namespace mirrorfeed::internal {

// Whether this process runs in a batch script, and not in a step of srun.
bool IsInBatchScript();

// Whether it runs on the terminal of `srun --pty`. The step's other tasks have
// then often ended, as under `srun --pty bash`.
bool IsOnSlurmTerminal();

// Whether its Slurm task had the variable from the start. If so, no launcher
// within the task has set it.
bool SlurmTaskBeganWith(std::string_view variable);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_CLUSTER_SLURM_TASK_H_
