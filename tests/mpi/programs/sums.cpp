// Five allreduces and a broadcast, made by a global object as it comes and goes.
#include <mpi.h>

#include <complex>
#include <cstdio>
#include <cstdlib>

namespace {

class Session {
 public:
  Session() {
    MPI_Init(nullptr, nullptr);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks_);
    sum();
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() {
    sum();
    MPI_Finalize();
    std::puts("right");
  }

  void sum() const {
    std::complex<double> value(1, 2);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_CXX_DOUBLE_COMPLEX, MPI_SUM, MPI_COMM_WORLD);
    if (value != std::complex<double>(ranks_, 2 * ranks_)) std::abort();
  }

 private:
  int ranks_ = 0;
} const session;

}  // namespace

int main() {
  for (int call = 0; call < 3; ++call) session.sum();
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Bcast(&rank, 1, MPI_INT, 0, MPI_COMM_WORLD);
  return rank;
}
