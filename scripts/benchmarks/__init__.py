"""Times qpf against the peer. Run it with `scripts/benchmark`."""
