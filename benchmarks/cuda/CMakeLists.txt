foreach(name collectives kernels multisplit staging)
  tutti_cuda_program(bench_cuda_${name} ${name}.cu tutti_cuda tutti_streams)
  set_target_properties(bench_cuda_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
endforeach()
