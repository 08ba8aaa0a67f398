# What an engine that links the library for weeks relies on.
