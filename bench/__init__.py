"""Benchmarks. Each file here is a topic, whose `rows(folder)` measures Vyre beside a peer."""
