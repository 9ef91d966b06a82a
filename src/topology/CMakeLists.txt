pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET GLOBAL hwloc>=2.1)
tutti_layer(topology SOURCES layout.cpp machine.cpp surroundings.cpp USES PkgConfig::hwloc)
