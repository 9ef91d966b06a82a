tutti_layer(links
  SOURCES gossip_file.cpp gpu_machine.cpp json.cpp link_file.cpp link_graph.cpp plan.cpp plan_file.cpp refuse.cpp
          smi.cpp text.cpp topology.cpp traffic.cpp
  USES fmt::fmt-header-only nlohmann_json::nlohmann_json)
# Nothing here is on a hot path, and fmt and nlohmann-json take twice as long to compile at -O3.
target_compile_options(tutti_links PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
