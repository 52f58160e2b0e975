// A trainer that runs MPI itself, and makes a team of its last two of three
// processes. With an argument it asks for too low a level of threading.

#include <mpi.h>

#include <algorithm>
#include <cstring>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "mirrorfeed/mirrorfeed.h"
#include "mirrorfeed/status_macros.h"

namespace mf = mirrorfeed;

namespace {

absl::Status Check(const mf::MirroredStrategy& strategy) {
  const double own = 1.0 + strategy.worker_index();
  using enum mf::DType;
  for (const mf::DType dtype : {kInt8, kUInt8, kInt32, kUInt32, kInt64, kUInt64,
                                kFloat16, kBFloat16, kFloat32, kFloat64}) {
    for (const auto& [reduction, expected] :
         {std::pair(mf::Reduction::kSum, 3), std::pair(mf::Reduction::kMin, 1),
          std::pair(mf::Reduction::kMax, 2)}) {
      // More than travels at once.
      const mf::Shape shape = {dtype == kFloat64 ? 600'000 : 5};
      MF_ASSIGN_OR_RETURN(
          const mf::Tensor start,
          mf::Tensor::Own(std::vector(shape[0], own), shape).Cast(dtype));
      MF_ASSIGN_OR_RETURN(const mf::PerReplica values,
                          strategy.Allocate(dtype, shape));
      std::memcpy(values.tensors()[0].bytes(), start.bytes(),
                  start.byte_size());
      MF_RETURN_IF_ERROR(strategy.AllReduce(reduction, {values}));
      MF_ASSIGN_OR_RETURN(const mf::Tensor reduced, strategy.Read(values));
      MF_ASSIGN_OR_RETURN(const mf::Tensor wide, reduced.Cast(kFloat64));
      if (std::ranges::count(wide.values<double>(), expected) != shape[0])
        return absl::InternalError(std::string(DTypeName(dtype)));
    }
  }
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  int level = 0;
  MPI_Init_thread(&argc, &argv,
                  argc > 1 ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, &level);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm team = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank == 0 ? 0 : 1, rank, &team);
  const auto strategy = mf::MirroredStrategy::Create(
      {.devices = {"host"}, .mpi_communicator = MPI_Comm_c2f(team)});
  absl::Status status = strategy.status();
  if (status.ok() && rank > 0) status = Check(*strategy);
  if (status.ok())
    std::cout << strategy->worker_index() << " of " << strategy->workers()
              << '\n';
  if (!status.ok()) std::cerr << status << '\n';
  // With the strategy still alive, as a trainer's main would have it.
  MPI_Finalize();
  return status.ok() ? 0 : 1;
}
