"""What the tests, the benchmark and the demo share: builds, throwaway servers and generated data."""
