tutti_layer(engine
  SOURCES
    background.cpp context.cpp dispute.cpp engine.cpp exchange.cpp helper.cpp offer_tuner.cpp offers.cpp patrol.cpp
    runner.cpp sheet_tuner.cpp steps.cpp waiter.cpp wire_tally.cpp
  USES tutti_transport)
