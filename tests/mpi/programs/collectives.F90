! Every blocking collective twice, from the binding that BINDING picks.
program collectives
#if BINDING == 2008
  use mpi_f08
#define HANDLE(kind) type(kind)
#else
#if BINDING == 90
  use mpi
#endif
#define HANDLE(kind) integer
#endif
  implicit none
#if BINDING == 77
  include 'mpif.h'
#endif
  HANDLE(MPI_Comm) :: comm
  HANDLE(MPI_Datatype) :: int, placed, types(8)
  integer :: e, me, n, i, round, ones(8), at(8), counting(8), mine(8), got(8), total
  integer, volatile :: absolute(1)
  integer(MPI_ADDRESS_KIND) :: address(1)
  double precision :: pair(2)
  complex(kind(1d0)) :: z(1)
  logical :: truth(2)

  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, me, e)
  call MPI_Comm_split(MPI_COMM_WORLD, 0, -me, comm, e)
  call MPI_Comm_rank(comm, me, e)
  call MPI_Comm_size(comm, n, e)
  int = MPI_INTEGER
  types = int
  ones = 1
  counting = [(i, i = 1, 8)]
  at = counting - 1
  mine = me + 1
  total = n * (n + 1) / 2
  call MPI_Get_address(absolute, address(1), e)
  call MPI_Type_create_hindexed(1, ones, address, int, placed, e)
  call MPI_Type_commit(placed, e)

  do round = 1, 2
    call MPI_Barrier(comm, e)
    absolute = me
    call MPI_Bcast(MPI_BOTTOM, 1, placed, n - 1, comm, e)
    got(1) = absolute(1)
    call expect([n - 1])
    call MPI_Gather(mine, 1, int, got, 1, int, 0, comm, e)
    call expect(counting(1:merge(n, 0, me == 0)))
    call MPI_Gatherv(mine, 1, int, got, ones, at, int, 0, comm, e)
    call expect(counting(1:merge(n, 0, me == 0)))
    call MPI_Scatter(counting, 1, int, got, 1, int, 0, comm, e)
    call expect([me + 1])
    call MPI_Scatterv(counting, ones, at, int, got, 1, int, 0, comm, e)
    call expect([me + 1])
    got(me + 1) = me + 1
    call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, got, 1, int, comm, e)
    call expect(counting(1:n))
    call MPI_Allgatherv(mine, 1, int, got, ones, at, int, comm, e)
    call expect(counting(1:n))
    call MPI_Alltoall(mine, 1, int, got, 1, int, comm, e)
    call expect(counting(1:n))
    call MPI_Alltoallv(mine, ones, at, int, got, ones, at, int, comm, e)
    call expect(counting(1:n))
    call MPI_Alltoallw(mine, ones, 4 * at, types, got, ones, 4 * at, types, comm, e)
    call expect(counting(1:n))
    call MPI_Reduce(mine, got, 1, int, MPI_SUM, 0, comm, e)
    call expect(total * ones(1:merge(1, 0, me == 0)))
    call MPI_Reduce_scatter_block(mine, got, 1, int, MPI_SUM, comm, e)
    call expect([total])
    call MPI_Reduce_scatter(mine, got, ones, int, MPI_MAX, comm, e)
    call expect([n])
    call MPI_Scan(mine, got, 1, int, MPI_SUM, comm, e)
    call expect([(me + 1) * (me + 2) / 2])
    call MPI_Exscan(mine, got, 1, int, MPI_MAX, comm, e)
    call expect(me * ones(1:min(me, 1)))

    z = (1, 2)
    call MPI_Allreduce(MPI_IN_PLACE, z, 1, MPI_DOUBLE_COMPLEX, MPI_SUM, comm, e)
    pair = [-me, me]
    call MPI_Allreduce(MPI_IN_PLACE, pair, 1, MPI_2DOUBLE_PRECISION, MPI_MINLOC, comm, e)
    truth = [.true., me > 0]
    call MPI_Allreduce(MPI_IN_PLACE, truth, 2, MPI_LOGICAL, MPI_LAND, comm, e)
    got(1:5) = [nint(aimag(z)), nint(pair), merge(1, 0, truth)]
    call expect([2 * n, 1 - n, n - 1, 1, 0])
  end do

  call MPI_Comm_free(comm, e)
  call MPI_Finalize(e)
  print '(a)', 'right'

contains

  subroutine expect(want)
    integer, intent(in) :: want(:)
    if (e /= MPI_SUCCESS .or. any(got(1:size(want)) /= want)) then
      print *, 'rank', me, 'got', got, 'and wanted', want
      error stop
    end if
    got = -1
  end subroutine

end program
