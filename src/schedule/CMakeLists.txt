tutti_layer(schedule
  SOURCES builder.cpp call.cpp checker.cpp linker.cpp meaning.cpp schedule.cpp
  USES tutti_kernels tutti_topology fmt::fmt-header-only)
