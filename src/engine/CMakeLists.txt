tutti_layer(engine
  SOURCES context.cpp dispute.cpp engine.cpp exchange.cpp patrol.cpp runner.cpp steps.cpp waiter.cpp
  USES tutti_transport)
