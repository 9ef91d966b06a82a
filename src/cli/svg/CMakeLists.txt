tutti_layer(svg SOURCES drawing.cpp USES fmt::fmt-header-only)
