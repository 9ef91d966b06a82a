tutti_test(api
  SOURCES arithmetic_test.cpp collectives_test.cpp compression_test.cpp faults_test.cpp feedback_test.cpp
          messages_test.cpp offers_test.cpp plans_test.cpp progress_test.cpp trial.cpp
  USES tutti_api tutti_random_plan)

# UCX is not built with the sanitizers, and its memory hooks clash with theirs.
if(TUTTI_UCX AND TUTTI_UCX_INCLUDE_DIR AND NOT TUTTI_SANITIZE)
  target_sources(test_api PRIVATE ucx_test.cpp)
endif()
