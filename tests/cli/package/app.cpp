#include <tutti/mpi.hpp>

#include <cstdio>
#include <vector>

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  {
    tutti::Communicator comm = tutti::from_mpi(MPI_COMM_WORLD, {{"node-map", "0,1"}});
    std::vector<int> data(100000, comm.rank() + 1);
    comm.start().allreduce(data).wait();
    const int ranks = comm.allreduce(1);
    if (comm.rank() == 0) std::printf("%d of %d ranks\n", data.back(), ranks);
  }
  return MPI_Finalize();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
