tutti_test(api
  SOURCES arithmetic_test.cpp collectives_test.cpp compression_test.cpp faults_test.cpp plans_test.cpp
          progress_test.cpp trial.cpp
  USES tutti_api tutti_random_plan)
